#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>

#include "ir/formula/dim.h"

namespace shaper {

/// What a symbol stands for. Of two equal symbols, the one of the earlier kind is kept.
enum class Origin : uint8_t {
  named_input,   ///< An input dimension that the user named.
  input,         ///< Any other dynamic input dimension.
  quotient,      ///< An input dimension of known remainder, divided by its modulus.
  input_value,   ///< An element of a small integer input.
  result,        ///< A size of an operator's result that only a run can tell.
  result_value,  ///< An element of a small integer result that only a run can tell.
  loop,          ///< A size that changes between iterations.
  loop_value,    ///< An element that changes between iterations.
};

/// Where a symbol comes from. A site always yields the same symbol, so that visiting a node again
/// changes nothing, and sites order the symbols, so that formulas do not depend on history.
struct Site {
  Origin origin = Origin::input;
  uint32_t graph = 0;
  uint32_t place = 0;  ///< The tensor, or for the loop origins the node.
  uint32_t slot = 0;   ///< The loop's operand, or the quotient's modulus.
  uint32_t index = 0;  ///< The axis or element.

  friend auto operator<=>(const Site&, const Site&) = default;
};

struct Symbol {
  Site site;
  std::string name;
  Dim dim;  ///< The symbol as a formula.

  /// Change these through Formulas, which caches ranges.
  Range declared = any_size;
  Range learned;

  /// For a quotient: `base == site.slot * this + remainder`. Text shows the base in its place.
  Symbol* base = nullptr;
  int64_t remainder = 0;

  [[nodiscard]] Range bounds() const {
    return {.min = std::max(declared.min, learned.min), .max = std::min(declared.max, learned.max)};
  }
  [[nodiscard]] bool is_input_size() const { return site.origin <= Origin::quotient; }
  [[nodiscard]] bool is_value() const {
    return site.origin == Origin::input_value || site.origin == Origin::result_value ||
           site.origin == Origin::loop_value;
  }
};

/// Whether a formula can use `name`: an identifier that Python and the formulas leave free.
bool is_symbol_name(std::string_view name);

/// Whether the sizes of the inputs alone decide `dim`.
inline bool follows_from_input_sizes(Dim dim) {
  return !dim.is_unknown() && !any_symbol(dim, [](Symbol& s) { return !s.is_input_size(); });
}

}  // namespace shaper
