#include "passes/target/table.h"

namespace shaper {

const TargetTable& luci_table() {
  static const TargetTable table{.name = "luci"};
  return table;
}

}  // namespace shaper
