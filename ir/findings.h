#pragma once

#include <vector>

#include "ir/formula/condition.h"
#include "ir/id.h"

namespace shaper {

/// Something that must hold for the model to run, and that the stored shapes do not prove.
struct Requirement {
  Condition condition;
  NodeRef node;  ///< The node that needs it; none where the user assumed it.
};

using Requirements = std::vector<Requirement>;

}  // namespace shaper
