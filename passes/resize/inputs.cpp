#include "passes/resize/inputs.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "ir/lookup.h"

namespace shaper {
namespace {

void note_whether_resized(Module& module) {
  module.resized = std::ranges::any_of(module.given, [&](const auto& entry) {
    return !module[entry.first].stored.says(entry.second.dims());
  });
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
  for (auto& [input, shape] : given) module.given[input] = std::move(shape);
  note_whether_resized(module);
}

}  // namespace shaper
