#include "passes/target/table.h"

namespace shaper {

const TargetTable& gpu_table() {
  static const TargetTable table{.name = "gpu"};
  return table;
}

}  // namespace shaper
