#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/tensor/fact.h"

namespace shaper {

/// One size of an input as a user gives it: a number, a named symbol, or just dynamic.
struct GivenSize {
  std::optional<int64_t> number;
  std::string name;
  friend bool operator==(const GivenSize&, const GivenSize&) = default;
};

/// A new shape for the input of this name, or if it is empty, for the next one.
struct InputShape {
  std::string input;
  std::vector<GivenSize> sizes;
};

/// The values that a user writes for an input.
struct Literal {
  Elements elements;
  Dims nesting;  ///< The length of the lists at each depth of brackets.
};

}  // namespace shaper
