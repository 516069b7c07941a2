#include "passes/target/table.h"

namespace shaper {

Limit wrong(Limit limit) {
  limit.severity = Severity::wrong;
  return limit;
}

Limit in_older_releases(Limit limit) {
  limit.is_for_older_releases = true;
  return limit;
}

Tensor data_of(Operator op) {
  using enum Role;
  for (const Role role : {input, left, inputs, table, when_true, updates, on_value, fill}) {
    if (const Tensor data = op[role]) return data;
  }
  return op.result();
}

}  // namespace shaper
