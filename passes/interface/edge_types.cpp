// A quantised model may convert at its edges: FLOAT32 -> QUANTIZE -> INT8 ... The tensor behind
// those conversions is the *core*. A port of another type is made of the core anew, so changing a
// type there and back leaves no conversion behind.

#include "passes/interface/edge_types.h"

#include <cctype>
#include <set>

#include "ir/lookup.h"
#include "passes/edit/ports.h"
#include "passes/interface/conversions.h"
#include "passes/interface/raw_pixels.h"

namespace shaper {
namespace {

using enum TensorType;

constexpr int64_t unsigned_shift = 128;
constexpr float steps_per_byte = 256;

/// INT32 is for the indices that a converter has made INT64, and the other types are for reals.
bool can_convert(Tensor port, TensorType wanted) {
  return wanted == INT32 ? is_index_type(port.type()) && !port.is_quantized()
                         : encoding_of(port).has_value();
}

/// One conversion on the way from a quantised encoding to `wanted`. Only narrowing INT16 loses
/// anything. Runtimes convert between UINT8 and INT16 only by way of INT8.
EdgeEncoding step_towards(const EdgeEncoding& from, TensorType wanted) {
  if (wanted == FLOAT32 || wanted == INT32) return {wanted};
  if (from.type == UINT8) return {INT8, from.scale, from.zero_point - unsigned_shift};
  if (from.type == INT16) return {INT8, from.scale * steps_per_byte, 0};
  if (wanted == UINT8) return {UINT8, from.scale, from.zero_point + unsigned_shift};
  return {INT16, from.scale, 0};
}

/// Of a tensor that can be converted.
EdgeEncoding edge_encoding(Tensor tensor) {
  return encoding_of(tensor).value_or(EdgeEncoding{tensor.type()});
}

/// From `core` outwards, without it.
std::vector<EdgeEncoding> steps_between(EdgeEncoding core, TensorType wanted) {
  std::vector<EdgeEncoding> steps;
  while (core.type != wanted) core = steps.emplace_back(step_towards(core, wanted));
  return steps;
}

/// Whether the conversion between the two is only there for the caller's sake.
bool is_for_the_caller(const EdgeEncoding& outer, const EdgeEncoding& inner) {
  if (inner.type == FLOAT32) return false;
  return outer.type == FLOAT32 || inner.type == INT16 || outer == step_towards(inner, outer.type);
}

struct EdgePlan {
  Tensor port;
  /// Tensors that hold the same numbers. None if the port cannot get the type.
  Tensors core;
};

EdgePlan plan_edge(const Module& module, Tensor port, Side side, TensorType wanted) {
  EdgePlan plan{.port = port, .core = {port}};
  while (wanted != INT32 && plan.core.size() == 1 && plan.core[0].type() != wanted) {
    Tensors next = inward_of(module, plan.core[0], side);
    if (next.empty() || (next[0].type() != wanted &&
                         !is_for_the_caller(*encoding_of(plan.core[0]), *encoding_of(next[0]))))
      break;
    plan.core = std::move(next);
  }
  const Value& value = port.value();
  const bool is_inside = side == Side::inputs ? !value.is_output() && !value.uses.empty()
                                              : static_cast<bool>(value.producer);
  if (port.type() != wanted && (!is_inside || (plan.core[0].is_float() && wanted != FLOAT32)))
    plan.core.clear();
  return plan;
}

Tensor retype_input(Editor& editor, const EdgePlan& plan, TensorType wanted) {
  const GraphId graph = plan.port.ref().graph;
  const auto position = [&](Use use) { return editor.module()[graph][use.node].position; };
  const NodeId first = std::ranges::min(plan.port.value().uses, {}, position).node;
  Patch patch(editor, {editor.module(), {graph, first}}, Purpose::required);
  std::vector<EdgeEncoding> steps = steps_between(edge_encoding(plan.core[0]), wanted);
  steps.insert(steps.begin(), edge_encoding(plan.core[0]));
  const Tensor port = add_encoded(patch, plan.port, steps.back());
  patch.set_input(plan.port, port);
  Tensor inner = port;
  for (const EdgeEncoding& step : steps | std::views::reverse | std::views::drop(1))
    inner = add_conversion(patch, inner, plan.port, step);
  for (const Tensor core : plan.core) patch.replace(core, inner);
  editor.apply(patch);
  return port;
}

Tensor retype_output(Editor& editor, const EdgePlan& plan, TensorType wanted) {
  const GraphId graph = plan.port.ref().graph;
  Patch patch(editor, {editor.module(), {graph, plan.port.value().producer}}, Purpose::required);
  Tensor port = plan.core[0];
  for (const EdgeEncoding& step : steps_between(edge_encoding(port), wanted))
    port = add_conversion(patch, port, plan.port, step);
  for (size_t index = 0; index < editor.module()[graph].outputs().size(); ++index) {
    if (editor.module()[graph].outputs()[index] == plan.port.id()) patch.set_output(index, port);
  }
  editor.apply(patch);
  return port;
}

TensorType parse_edge_type(std::string_view name) {
  for (const TensorType type : {FLOAT32, INT8, UINT8, INT16, INT32}) {
    if (std::ranges::equal(name, name_of(type), {},
                           [](unsigned char c) { return std::toupper(c); }))
      return type;
  }
  fail<BadRequest>("the type {} is none of float32, int8, uint8, int16 and int32", quote(name));
}

/// Ports of another kind, such as token numbers among reals, are left out unless they are named.
Tensors requested_ports(const Module& module, const std::vector<GraphId>& graphs, Side side,
                        const std::optional<std::string_view>& pattern, TensorType wanted) {
  Tensors found;
  std::set<ValueRef> seen;
  for (const GraphId graph : graphs) {
    const std::vector<ValueId>& ports = ports_of(module[graph], side);
    const std::vector<ValueId> named = ports_matching(module, graph, ports, pattern.value_or("*"));
    for (const ValueId id : ports) {
      const Tensor port(module, {graph, id});
      const bool is_wanted =
          pattern ? std::ranges::count(named, id) > 0 || pattern == fmt::format("#{}", id.index())
                  : can_convert(port, wanted);
      if (is_wanted && seen.insert(port.ref()).second) found.push_back(port);
    }
  }
  if (pattern && found.empty())
    fail<BadRequest>("no {} is named {}", noun_for(side), quote_shortened(*pattern));
  return found;
}

}  // namespace

std::vector<std::string> set_edge_types(Editor& editor, const std::vector<GraphId>& graphs,
                                        Side side, std::string_view request,
                                        const Listener& listener) {
  Module& module = editor.module();
  const size_t colon = request.rfind(':');
  const TensorType wanted = parse_edge_type(trimmed(request.substr(colon + 1)));
  std::optional<std::string_view> pattern;
  if (colon != std::string_view::npos) pattern = request.substr(0, colon);
  for (const GraphId graph : graphs) require_uncalled(module, graph);

  const auto plan_for = [&](Tensor port) {
    return can_convert(port, wanted) ? plan_edge(module, port, side, wanted)
                                     : EdgePlan{.port = port};
  };
  const auto reason = [&](Tensor port) {
    return fmt::format("{} cannot become {}: the model {}", name_port(module, port, side),
                       name_of(wanted),
                       wanted == INT32 ? "does not compute in INT64 there"
                                       : "is not quantised there with one scale");
  };
  const Tensors ports = requested_ports(module, graphs, side, pattern, wanted);
  Tensors stuck;
  std::ranges::copy_if(ports, std::back_inserter(stuck),
                       [&](Tensor port) { return plan_for(port).core.empty(); });
  if (ports.empty())
    fail<BadRequest>("no {} is {}", noun_for(side),
                     wanted == INT32 ? "INT64" : "FLOAT32, or quantised");
  if (pattern ? !stuck.empty() : stuck.size() == ports.size())
    fail<BadRequest>("{}", reason(stuck[0]));

  const std::vector<ValueId> old = ports_of(module[GraphId(0)], side);
  const auto retype = side == Side::inputs ? retype_input : retype_output;
  Tensors retyped;
  for (const Tensor port : ports) {
    const EdgePlan plan = plan_for(port);
    if (plan.core.empty()) {
      listener.warn(reason(port));
      continue;
    }
    retyped.push_back(port.type() == wanted ? port : retype(editor, plan, wanted));
    editor.sweep_released();
  }
  note_changed_ports(module, GraphId(0), side, old, {.values = Kinship::Values::reencoded},
                     listener);
  std::vector<std::string> lines;
  for (Tensor port : retyped) {
    const bool is_new = port.ref().graph.index() == 0 && std::ranges::count(old, port.id()) == 0;
    if (side == Side::inputs && is_new && misreads_raw_pixels(module, port))
      port = take_raw_pixels(editor, port);
    lines.push_back(describe_encoding(module, port, side));
  }
  editor.finish(listener);
  return lines;
}

}  // namespace shaper
