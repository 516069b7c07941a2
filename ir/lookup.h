#pragma once

// Finding what a user names. Each throws BadRequest, with the names that there are.

#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// Without the white space around it.
std::string_view trimmed(std::string_view text);

/// By tensor name or signature name, in `preferred` first; or as `#index` or `#subgraph:index`.
ValueRef find_tensor(const Module& module, GraphId preferred, std::string_view name);
/// Likewise, among the inputs of one subgraph.
ValueId find_input(const Module& module, GraphId graph, std::string_view name);
GraphId find_signature(const Module& module, std::string_view key);

/// Whether a name equals the pattern, or matches it as a shell's glob.
bool matches_glob(std::string_view pattern, std::string_view name);
/// Those of the inputs or outputs whose own name or signature name matches.
std::vector<ValueId> ports_matching(const Module& module, GraphId graph,
                                    const std::vector<ValueId>& ports, std::string_view pattern);
/// The tensors of one subgraph that lists such as `a,b` give by name, index or glob. A comma within
/// a tensor's name separates nothing. A glob leaves out constants.
std::vector<ValueId> match_tensors(const Module& module, GraphId graph,
                                   const std::vector<std::string>& lists);
/// Likewise for new outputs. Every comma separates if that gives as many as there are outputs. A
/// name that a signature gives to an input and an output, as to a cache, means the output.
std::vector<ValueId> match_outputs(const Module& module, GraphId graph,
                                   const std::vector<std::string>& lists);
/// The operators of a kind such as `SOFTMAX` or a custom name, in all subgraphs; or else those
/// whose results a name, glob or `#index` gives, in `preferred` first.
std::vector<NodeRef> pick_operators(const Module& module, GraphId preferred,
                                    std::string_view where);
/// The indices of the signatures that lists give by key, glob or `#index`, without repeats.
std::vector<size_t> match_signatures(const Module& module, const std::vector<std::string>& lists);

/// `'ids' (tensor 'serving_default_ids:0')`, or just the tensor where no signature names it.
std::string describe_port(const Module& module, ValueRef value);
/// The inputs with their stored shapes, each on a line of its own.
std::string list_inputs(const Module& module, GraphId graph);

}  // namespace shaper
