#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ir/formula/condition.h"

namespace shaper {

/// Gives the value of a name, or throws.
using NameLookup = std::function<Dim(std::string_view)>;

/// Reads Python comparisons, chained or joined by commas or `and`: `1<=seq<=512, h%32==0`.
/// Throws BadRequest.
std::vector<Condition> parse_conditions(std::string_view text, const NameLookup& lookup);

// These two read what `to_string` writes of a Dim and of a Condition, and throw BadRequest.

Dim parse_formula(std::string_view text, const NameLookup& lookup);
/// `lookup` must give numbers.
bool condition_holds(std::string_view text, const NameLookup& lookup);

}  // namespace shaper
