#pragma once

#include <string_view>
#include <vector>

#include "ir/module.h"
#include "ir/tensor/input_shape.h"

namespace shaper {

/// Reads `[1,224,224,3],[1]` or `ids:[batch,seq], mask:[batch,?]`. A name may hold any
/// character. Throws BadRequest.
std::vector<InputShape> parse_input_shapes(std::string_view text);

/// One size: a number, a name, `?`, `None` or -1.
GivenSize parse_size(std::string_view text);

/// Elements of this type, as in `3`, `1,2` or `[[0,0],[1,1]]`. Lists side by side must be alike.
Literal parse_literal(std::string_view text, TensorType type);

}  // namespace shaper
