#include "passes/target/table.h"

namespace shaper {

const TargetTable& litert_table() {
  static const TargetTable table{.name = "litert"};
  return table;
}

}  // namespace shaper
