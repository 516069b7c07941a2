#include "passes/target/table.h"

namespace shaper {

const TargetTable& micro_table() {
  static const TargetTable table{.name = "micro"};
  return table;
}

}  // namespace shaper
