#pragma once

#include <string_view>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// Reads `[1,224,224,3],[1]` or `ids:[batch,seq], mask:[batch,?]`. Throws BadRequest.
std::vector<InputShape> parse_input_shapes(std::string_view text);

std::string_view trimmed(std::string_view text);

}  // namespace shaper
