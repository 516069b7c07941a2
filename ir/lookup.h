#pragma once

// Finding what a user names. Each throws BadRequest, with the names that there are.

#include <string_view>

#include "ir/module.h"

namespace shaper {

/// By tensor name or signature name, in `preferred` first; or as `#index` or `#subgraph:index`.
ValueRef find_tensor(const Module& module, GraphId preferred, std::string_view name);
/// Likewise, among the inputs of one subgraph.
ValueId find_input(const Module& module, GraphId graph, std::string_view name);
GraphId find_signature(const Module& module, std::string_view key);

/// `'ids' (tensor 'serving_default_ids:0')`, or just the tensor where no signature names it.
std::string describe_port(const Module& module, ValueRef value);
/// The inputs with their stored shapes, each on a line of its own.
std::string list_inputs(const Module& module, GraphId graph);

/// The names in lists such as `a,b`. Where that gives more than the `expected` number, a comma
/// within the name of a tensor separates nothing.
std::vector<std::string> split_tensor_names(const Module& module, GraphId graph,
                                            const std::vector<std::string>& lists, size_t expected);

}  // namespace shaper
