#include "passes/resize/request.h"

#include "ir/lookup.h"
#include "passes/infer/given_sizes.h"

namespace shaper::resize {
namespace {

std::vector<ValueRef> inputs_matching(const Module& module, const std::vector<GraphId>& graphs,
                                      const std::string& pattern) {
  std::vector<ValueRef> found;
  for (const GraphId graph : graphs) {
    for (const ValueId input : ports_matching(module, graph, module[graph].inputs(), pattern))
      found.push_back({graph, input});
  }
  return found;
}

std::vector<ValueRef> inputs_named(const Module& module, const std::vector<GraphId>& graphs,
                                   const std::string& pattern) {
  std::vector<ValueRef> found = inputs_matching(module, graphs, pattern);
  // This knows `#index`, and lists the names that there are.
  if (found.empty()) found.push_back({graphs[0], find_input(module, graphs[0], pattern)});
  return found;
}

}  // namespace

bool has_inputs_named(const Module& module, const std::vector<GraphId>& graphs,
                      const std::string& pattern) {
  return !inputs_matching(module, graphs, pattern).empty();
}

NewShapes match_inputs(const Module& module, const std::vector<GraphId>& graphs,
                       const std::vector<InputShape>& shapes) {
  const bool has_names = check_shape_count(module, graphs[0], shapes);
  NewShapes matched;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::vector<ValueRef> inputs =
        has_names ? inputs_named(module, graphs, shapes[i].input)
                  : std::vector{ValueRef{graphs[0], module[graphs[0]].inputs()[i]}};
    for (const ValueRef input : inputs) {
      check_rank(module, input, shapes[i].sizes);
      if (matched.try_emplace(input, shapes[i].sizes).first->second != shapes[i].sizes)
        fail_at<BadRequest>(locus_of(module, input), "input {} got two shapes",
                            describe_port(module, input));
    }
  }
  return matched;
}

std::vector<NewBatch> take_unit_batches(const Module& module, NewShapes& shapes) {
  const GivenSize one{.number = 1};
  const auto starts_with_one = [&](ValueRef input) {
    return !module[input].fact.shape.value_or(Dims{}).empty() &&
           module[input].fact.shape->front() == 1;
  };
  std::vector<NewBatch> batches;
  for (const auto& [input, sizes] : shapes) {
    // A vector of one element is more often a sequence, such as the positions in a decoding step.
    if (sizes.size() < 2 || !starts_with_one(input) || sizes[0] == one) continue;
    if (batches.empty() || batches.back().graph != input.graph)
      batches.push_back({.graph = input.graph, .size = sizes[0]});
  }
  for (NewBatch& batch : batches) {
    const std::vector<ValueId>& inputs = module[batch.graph].inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto named = shapes.find({batch.graph, inputs[i]});
      if (!starts_with_one({batch.graph, inputs[i]}) ||
          (named != shapes.end() && named->second[0] != batch.size))
        continue;
      batch.inputs.push_back(i);
      if (named != shapes.end()) named->second[0] = one;
    }
  }
  return batches;
}

std::set<std::string_view> names_in_step(const Module& module) {
  std::map<std::string_view, std::set<std::string>> shapes;
  for (const Signature& signature : module.signatures) {
    for (const Signature::Port& port : signature.inputs)
      shapes[port.name].insert(to_string(module[signature.graph][port.value].stored.shape()));
  }
  std::set<std::string_view> names;
  for (const auto& [name, distinct] : shapes) {
    if (distinct.size() == 1) names.insert(name);
  }
  return names;
}

}  // namespace shaper::resize
