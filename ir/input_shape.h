#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

}  // namespace shaper
