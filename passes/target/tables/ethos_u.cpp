#include "passes/target/table.h"

namespace shaper {

const TargetTable& ethos_u_table() {
  static const TargetTable table{.name = "ethos-u"};
  return table;
}

}  // namespace shaper
