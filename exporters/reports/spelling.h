#pragma once

// How reports write tensors and operators.

#include <map>
#include <string>

#include "ir/findings/cost.h"
#include "ir/module.h"

namespace shaper {

/// `i8[1,8] scale=0.5 zero_point=-3`.
std::string spell_encoding(const Value& value);
/// `{stride_h=2}`, or nothing for the defaults.
std::string spell_options(const Node& node);
/// `'x', 'w' -> 'y' f32[1,8] {stride_h=2}`.
std::string spell_operation(const Graph& graph, NodeId node);
/// By its index and the end of its name, which tells most: `CONV_2D #2 '...Conv2d_conv1;1'`.
std::string spell_briefly(const Graph& graph, NodeId node);
std::string spell_briefly(const Graph& graph, ValueId value);
/// `1,376,896`, a formula, or `unknown`.
std::string spell_amount(Dim amount);
/// A formula, also where the peak is more than a Dim can hold.
std::string spell_peak(const GraphCost& cost);
/// Over all subgraphs.
std::map<std::string, size_t> operator_counts(const Module& module);

}  // namespace shaper
