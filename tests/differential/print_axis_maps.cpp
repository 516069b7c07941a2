// Prints the axis maps of a model's first subgraph as JSON, for axis_maps.py.

#include <iostream>
#include <nlohmann/json.hpp>

#include "importers/import.h"
#include "passes/analysis/axes/axis_map.h"
#include "passes/infer/inference.h"

namespace shaper {
namespace {

using nlohmann::json;

json factor_lists(const std::vector<axes::Axes>& tensors) {
  json lists = json::array();
  for (const axes::Axes& tensor : tensors) {
    json& list = lists.emplace_back(json::array());
    for (const axes::Axis& axis : tensor) {
      json& factors = list.emplace_back(json::array());
      for (const axes::FactorId id : axis) factors.push_back(id.index());
    }
  }
  return lists;
}

json map_as_json(const axes::AxisMap& map) {
  json factors = json::array();
  for (const axes::Factor& factor : map.factors) {
    factors.push_back({{"size", factor.size.number().value_or(-1)},
                       {"free", factor.kind == axes::Factor::Kind::free}});
  }
  json sizes = json::array();
  for (const axes::Holder& holder : map.holders) {
    if (holder.kind == axes::Holder::Kind::sizes)
      sizes.push_back({{"slot", holder.slot}, {"axes", holder.axes}});
  }
  return {{"factors", factors},
          {"operands", factor_lists(map.operands)},
          {"results", factor_lists(map.results)},
          {"sizes", sizes}};
}

void print_axis_maps(const std::string& path) {
  const Listener silent;
  const auto module = import_model(Source::open(path), silent);
  GivenSizes given(*module);
  const InferenceOptions options;
  Inference inference(*module, given, options, silent);
  inference.run();
  json maps = json::array();
  for (const NodeId node : (*module)[GraphId(0)].schedule())
    maps.push_back(map_as_json(axes::axis_map({*module, {GraphId(0), node}})));
  std::cout << maps << '\n';
}

}  // namespace
}  // namespace shaper

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: print_axis_maps MODEL");
  shaper::print_axis_maps(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
