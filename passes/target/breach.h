#pragma once

#include <string>
#include <vector>

namespace shaper {

/// Something in a model as a whole that keeps the program that takes it from starting, or makes
/// that give other results.
struct Breach {
  std::string rule;  ///< The same for the same fault at other sizes.
  std::string reason;
  std::string advice;
};

using Breaches = std::vector<Breach>;

}  // namespace shaper
