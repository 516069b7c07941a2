#include "passes/edit/loops.h"

#include "passes/edit/editor.h"

namespace shaper {
namespace {

GraphId last_blank_graph(const Module& module) {
  for (const GraphId id : module.graph_ids() | std::views::reverse) {
    if (module[id].values().empty()) return id;
  }
  fail<InternalError>("no subgraph was reserved for a new loop");
}

/// Fills a blank subgraph whose inputs are like `arguments`. `build` turns those into its outputs.
int32_t add_subgraph(Editor& editor, std::string_view kind, const Tensors& arguments,
                     absl::FunctionRef<Tensors(Patch&, Tensors)> build) {
  Module& module = editor.module();
  const GraphId id = last_blank_graph(module);
  const std::string name = fmt::format("{}_{}", kind, id.index());
  module[id].name = module.storage.keep(std::string_view(name));
  Patch patch(editor, {module, {id, NodeId{}}}, Purpose::required);
  Tensors inputs;
  for (const Tensor argument : arguments) {
    inputs.push_back(patch.add(
        Value{.name = module[id].name,
              .stored = module.store(argument.shape()),
              .stored_type = argument.type(),
              .fact = {.shape = argument.shape(), .type = argument.type(), .visited = true}}));
    patch.offer(inputs.back());
  }
  const auto ids_of = [](const Tensors& tensors) {
    std::vector<ValueId> ids(tensors.size());
    std::ranges::transform(tensors, ids.begin(), &Tensor::id);
    return ids;
  };
  const Tensors outputs = build(patch, inputs);
  module[id].set_inputs(ids_of(inputs));
  module[id].set_outputs(ids_of(outputs));
  editor.apply(patch);
  module[id].sort();
  return static_cast<int32_t>(id.index());
}

}  // namespace

void reserve_loops(Module& module, size_t count) {
  module.graphs.resize(module.graphs.size() + 2 * count);
}

// The loop carries the number of the trip and the number of all trips before the rest.
Tensors add_loop(Patch& patch, Dim trips, const Tensors& carried,
                 absl::FunctionRef<BuildTrip> build) {
  Tensors operands{patch.integers({}, {0}), patch.integers({}, {trips})};
  operands.insert(operands.end(), carried.begin(), carried.end());
  const int32_t body =
      add_subgraph(patch.editor(), "loop_body", operands, [&](Patch& inner, Tensors all) {
        Tensors rest(all.begin() + 2, all.end());
        build(inner, all[0], rest);
        all[0] = inner.op(OpCode::ADD, {all[0], inner.integers({}, {1})});
        std::ranges::copy(rest, all.begin() + 2);
        return all;
      });
  const int32_t condition = add_subgraph(
      patch.editor(), "loop_condition", operands,
      [](Patch& inner, Tensors all) { return Tensors{inner.op(OpCode::LESS, {all[0], all[1]})}; });
  const Tensors results =
      patch.op(OpCode::WHILE, operands, patch.make(schema::CreateWhileOptions, condition, body), {},
               operands.size());
  return {results.begin() + 2, results.end()};
}

}  // namespace shaper
