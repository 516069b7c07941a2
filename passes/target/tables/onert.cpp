#include "passes/target/table.h"

namespace shaper {

const TargetTable& onert_table() {
  static const TargetTable table{.name = "onert"};
  return table;
}

}  // namespace shaper
