#include "passes/infer/given_sizes.h"

#include <algorithm>

#include "ir/call_graph.h"
#include "ir/lookup.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

void note_whether_resized(Module& module) {
  module.resized =
      module.has_stale_shapes || std::ranges::any_of(module.given, [&](const auto& entry) {
        return !module[entry.first].stored.says(entry.second.dims());
      });
}

void give(Module& module, ValueRef input, GivenInput given) {
  module.given[input] = std::move(given);
  module.given_anew.insert(input);
}

GivenInput current(const Module& module, ValueRef input) {
  const auto given = module.given.find(input);
  return given != module.given.end() ? given->second : GivenInput::as_stored(module[input].stored);
}

}  // namespace

void resize_inputs(Module& module, GraphId graph, const std::vector<InputShape>& shapes) {
  const std::vector<ValueId>& inputs = module[graph].inputs();
  const auto unnamed = static_cast<size_t>(std::ranges::count(shapes, "", &InputShape::input));
  if (unnamed != 0 && unnamed != shapes.size())
    fail<BadRequest>("either every input shape has a name, or none has");
  if (unnamed != 0 && unnamed != inputs.size()) {
    fail<BadRequest>(
        "the model has {}, but got {}{}\n  hint: to resize only some inputs, name them: "
        "'name:[1,2]'",
        counted(inputs.size(), "input"), counted(unnamed, "shape"), list_inputs(module, graph));
  }
  std::map<ValueRef, GivenInput> given;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const ValueRef input{graph,
                         unnamed != 0 ? inputs[i] : find_input(module, graph, shapes[i].input)};
    const StoredShape& stored = module[input].stored;
    if (stored.ranked && stored.sizes.size() != shapes[i].sizes.size()) {
      fail<BadRequest>("input {} {} has rank {}, but got a shape of rank {}",
                       describe_port(module, input), to_string(stored.shape()), stored.sizes.size(),
                       shapes[i].sizes.size());
    }
    if (!given.try_emplace(input, GivenInput{.sizes = shapes[i].sizes}).second && unnamed == 0) {
      fail<BadRequest>("input {} got two shapes", describe_port(module, input));
    }
  }
  for (auto& [input, shape] : given) give(module, input, std::move(shape));
  note_whether_resized(module);
}

void set_first_size(Module& module, ValueRef input, const GivenSize& size) {
  GivenInput given = current(module, input);
  given.sizes[0] = size;
  give(module, input, {.sizes = std::move(given.sizes)});
}

void make_batches_single(Module& module) {
  const CallGraph calls(module);
  for (const GraphId graph : module.graph_ids()) {
    if (!calls.is_exposed(graph)) continue;
    for (const ValueId input : module[graph].inputs()) {
      const std::vector<GivenSize> sizes = current(module, {graph, input}).sizes;
      if (!sizes.empty() && !sizes[0].number) set_first_size(module, {graph, input}, {.number = 1});
    }
  }
  note_whether_resized(module);
}

Dims shape_for_elements(const Module& module, ValueRef input, size_t count) {
  const auto total = static_cast<int64_t>(count);
  const bool is_ranked = module[input].stored.ranked || module.given.contains(input);
  Dims dims = is_ranked ? current(module, input).dims() : Dims{total};
  const std::string before = to_string(dims);
  if (auto* open = std::ranges::find_if(dims, &Dim::is_unknown); open != dims.end()) {
    *open = 1;
    *open = floor_div(total, product(dims));
  }
  if (!is_static(dims) || product(dims) != total) {
    fail<BadRequest>("input {} {} cannot hold {}", describe_port(module, input), before,
                     counted(count, "value"));
  }
  return dims;
}

void set_input_contents(Module& module, ValueRef input, const Contents& contents) {
  if (!contents) {
    if (module.given.contains(input)) give(module, input, {.sizes = module.given[input].sizes});
    return;
  }
  const auto bounds = integer_range(module[input].stored_type);
  if (!bounds || !std::ranges::all_of(*contents, [&](const Element& x) {
        return bounds->contains(x.dim.offset());
      })) {
    fail<BadRequest>("input {} is {}, and cannot hold these integers", describe_port(module, input),
                     name_of(module[input].stored_type));
  }
  GivenInput given{.contents = contents};
  for (const Dim size : shape_for_elements(module, input, contents->size()))
    given.sizes.push_back({.number = size.number()});
  give(module, input, std::move(given));
  note_whether_resized(module);
}

}  // namespace shaper
