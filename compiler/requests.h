#pragma once

#include <vector>

#include "circle_shaper/model.h"
#include "ir/tensor/input_shape.h"

namespace shaper {

/// These two make the checks that shapes on the command line pass, and throw BadRequest.
std::vector<InputShape> input_shapes_of(const std::vector<NewShape>& shapes);
GivenSize given_size_of(const Dimension& dimension);

std::vector<Renaming> all_renamings(const std::vector<RenamingList>& lists);

}  // namespace shaper
