#include "circle_shaper/model.h"

namespace shaper {

std::vector<PartInfo> shipped_parts() {
  return {
// The build makes it from res/parts.
#include "shipped_parts.inc"
  };
}

}  // namespace shaper
