#pragma once

#include <string_view>
#include <vector>

#include "ir/input_shape.h"
#include "ir/module.h"

namespace shaper {

/// Reads `[1,224,224,3],[1]` or `ids:[batch,seq], mask:[batch,?]`. Throws BadRequest.
std::vector<InputShape> parse_input_shapes(std::string_view text);

/// One size: a number, a name, `?` or -1.
GivenSize parse_size(std::string_view text);

/// Elements of this type, as in `3`, `1,2` or `[[0,0],[1,1]]`.
Elements parse_elements(std::string_view text, TensorType type);

std::string_view trimmed(std::string_view text);

}  // namespace shaper
