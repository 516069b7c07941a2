#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "ir/formula/condition.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// An operator cannot run on its operands. Rule adds which operator, and turns it into a Fault.
class Contradiction : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Collects what an operator needs of its operands' sizes.
class Needs {
 public:
  /// Throws if the condition is false, and keeps it if that cannot be told.
  void require(const Condition& condition, std::string_view why);
  /// Requires two sizes to be equal, and returns the one that says more.
  Dim same(Dim a, Dim b, std::string_view why) { return a == b ? a : equate(a, b, why); }

  [[nodiscard]] std::vector<Condition>& open() { return open_; }

 private:
  Dim equate(Dim a, Dim b, std::string_view why);

  std::vector<Condition> open_;
};

}  // namespace shaper
