// Turning a Model's state into inputs and outputs.

#include "compiler/transaction.h"

namespace shaper {

std::vector<std::string> Model::expose_state() { return {}; }

}  // namespace shaper
