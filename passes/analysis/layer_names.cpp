#include "passes/analysis/layer_names.h"

#include <algorithm>
#include <ranges>

namespace shaper {
namespace {

std::string_view innermost(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool mentions(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

}  // namespace

bool is_from_layer(Tensor tensor, std::string_view part) {
  if (!mentions(tensor.value().name, part)) return false;
  return std::ranges::any_of(std::views::split(tensor.value().name, ';'), [&](const auto path) {
    return mentions(innermost({path.begin(), path.end()}), part);
  });
}

bool is_from_layer(Operator op, std::string_view part) {
  return is_from_layer(op.result(), part) ||
         (op.result().value().is_output() && is_from_layer(op[Role::filter], part));
}

bool is_within_layer(Operator op, std::string_view part) {
  return mentions(op.result().value().name, part);
}

std::string layer_kind(Operator op) {
  const std::string_view name = op.result().value().name;
  std::string kind(innermost(name.substr(0, name.find(';'))));
  std::erase_if(kind, [](char c) { return c == '_' || (c >= '0' && c <= '9'); });
  return kind;
}

bool is_from_pytorch(const Module& module) {
  return std::ranges::any_of(module.graphs, [](const Graph& graph) {
    return std::ranges::any_of(graph.values(), [](const Value& value) {
      return mentions(value.name, "torch.") || (value.is_input && mentions(value.name, "_args_0"));
    });
  });
}

}  // namespace shaper
