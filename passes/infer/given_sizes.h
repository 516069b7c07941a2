#pragma once

// Changes to what is given of a graph's inputs. Each throws BadRequest before it changes anything.

#include <vector>

#include "ir/module.h"

namespace shaper {

/// Either all shapes name their inputs, or there is one for each input, in order.
void resize_inputs(Module& module, GraphId graph, const std::vector<InputShape>& shapes);

/// Sets the first size of a ranked input, and keeps the others.
void set_first_size(Module& module, ValueRef input, const GivenSize& size);
/// Makes the first size 1 in each input of an entry graph where it is dynamic.
void make_batches_single(Module& module);

/// Says what an integer input holds; null takes that back.
void set_input_contents(Module& module, ValueRef input, const Contents& contents);
/// The shape of an input that holds `count` elements, which may settle one dynamic size.
Dims shape_for_elements(const Module& module, ValueRef input, size_t count);

}  // namespace shaper
