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

KernelRows::KernelRows(std::vector<Kernels> rows) : rows_(std::move(rows)) {
  for (size_t row = 0; row < rows_.size(); ++row) {
    for (const OpCode code : rows_[row].codes)
      by_code_[row_of(code)].push_back(static_cast<uint16_t>(row));
  }
}

Tensor data_of(Operator op) {
  using enum Role;
  for (const Role role : {input, left, inputs, table, when_true, updates, on_value, fill}) {
    if (const Tensor data = op[role]) return data;
  }
  return op.result();
}

}  // namespace shaper
