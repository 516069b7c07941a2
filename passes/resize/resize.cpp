#include "passes/resize/resize.h"

#include "ir/lookup.h"
#include "passes/metadata/entries.h"
#include "passes/resize/batch/follower.h"
#include "passes/resize/batch/mixing.h"
#include "passes/resize/planner.h"
#include "passes/resize/size_hints.h"
#include "passes/resize/update.h"

namespace shaper::resize {
namespace {

Dim new_size(Editor& editor, ValueRef input, size_t axis, const GivenSize& size) {
  if (size.number) return *size.number;
  const Site site{.origin = size.name.empty() ? Origin::input : Origin::named_input,
                  .graph = input.graph.index(),
                  .place = input.value.index(),
                  .index = static_cast<uint32_t>(axis)};
  Symbols& symbols = editor.inference().rule().symbols();
  const Dim dim = size.name.empty() ? symbols.at(site, any_size) : symbols.named(site, size.name);
  if (Symbol* symbol = as_symbol(dim))
    editor.module().formulas.learn(
        *symbol, {.min = std::max<int64_t>(symbol->bounds().min, 1), .max = symbol->bounds().max});
  return dim;
}

/// An input that follows a named size gets its name too.
void name_input_sizes(Module& module, const Plan& plan, GraphId id) {
  Graph& graph = module[id];
  for (const ValueId input : graph.inputs()) {
    const Dims* sizes = plan.changed_sizes({id, input});
    for (size_t axis = 0; sizes != nullptr && axis < sizes->size(); ++axis) {
      const Symbol* symbol = as_symbol((*sizes)[axis]);
      const bool is_named = symbol != nullptr && symbol->site.origin == Origin::named_input;
      if ((*sizes)[axis] == (*graph[input].fact.shape)[axis] ||
          !(is_named || graph.size_names.contains(input)))
        continue;
      graph.size_names[input].resize(sizes->size());
      graph.size_names[input][axis] = is_named ? symbol->name : "";
    }
  }
}

std::vector<SizeEdit> carry_out(Editor& editor, Plan& plan, const std::vector<GraphId>& entries,
                                const std::vector<GraphId>& graphs, const Listener& listener) {
  for (const GraphId entry : entries) name_input_sizes(editor.module(), plan, entry);
  update_graphs(editor, plan, graphs);
  if (!plan.is_empty()) drop_memory_plans(editor.module());
  editor.finish(listener);
  std::ranges::for_each(plan.warnings, listener.warn);
  if (listener.trace) {
    for (const SizeEdit& edit : plan.edits) listener.trace(to_string(edit));
  }
  return std::move(plan.edits);
}

/// An output with one row that would get several has taken in the rest of a larger input.
void require_same_batch(const Module& module, const Plan& plan, GraphId id) {
  const auto first_size_changes = [&](ValueId value) {
    const Dims* sizes = plan.changed_sizes({id, value});
    return sizes != nullptr && sizes->front() != module[id][value].fact.shape->front();
  };
  if (std::ranges::any_of(module[id].inputs(), first_size_changes)) return;
  for (const ValueId value : module[id].outputs()) {
    const Tensor output(module, {id, value});
    if (!first_size_changes(value) || output.shape()->front() != 1) continue;
    refuse(Operator(module, {id, output.value().producer}),
           "the new size would spill into its batch, as {}", to_string(plan.sizes(output)));
  }
}

/// The converter had no need to keep what an axis of size 1 made no difference to.
void warn_of_unit_axes(const Module& module, Plan& plan, const GivenList& given) {
  for (const SizeSystem::Given& each : given) {
    if (each.old != 1 || each.value == 1) continue;
    plan.warnings.push_back(fmt::format(
        "input {}: a size of 1 changes, and converters leave out what does nothing at that size; "
        "compare the result with the original network",
        describe_port(module, each.input.ref())));
  }
}

}  // namespace

std::vector<SizeEdit> resize(Editor& editor, const NewShapes& shapes, const Listener& listener) {
  listener.begin("resizing");
  const Module& module = editor.module();
  std::vector<GraphId> entries;
  for (const ValueRef input : shapes | std::views::keys) {
    if (entries.empty() || entries.back() != input.graph) entries.push_back(input.graph);
  }
  GraphSizes sizes(module, entries);
  GivenList given;
  for (const auto& [ref, wanted] : shapes) {
    const Tensor input(module, ref);
    for (size_t axis = 0; axis < input.shape().value_or(Dims{}).size(); ++axis) {
      const Dim old = (*input.shape())[axis];
      given.push_back({.size = sizes.size(input, axis),
                       .old = old,
                       .value = old.is_number() ? new_size(editor, ref, axis, wanted[axis]) : old,
                       .input = input});
    }
  }
  Tables tables(Cutting::allowed);
  const auto plan_for = [&](const GivenList& list) {
    Plan plan = make_plan(sizes, list, tables);
    for (const GraphId entry : entries) require_same_batch(module, plan, entry);
    return plan;
  };
  Plan plan = plan_or_suggest(given, plan_for, sizes.system().size_count());
  warn_of_unit_axes(module, plan, given);
  return carry_out(editor, plan, entries, sizes.graphs(), listener);
}

std::vector<ValueId> batched_inputs(const Module& module, GraphId graph) {
  std::vector<ValueId> inputs;
  std::optional<Dim> batch;
  for (const ValueId input : module[graph].inputs()) {
    const Shape& shape = module[graph][input].fact.shape;
    if (!shape || shape->empty()) continue;
    if (!batch) batch = shape->front();
    if (shape->front() == batch || (shape->front().is_formula() && batch->is_formula()))
      inputs.push_back(input);
  }
  if (!batch) fail("no input has an axis for a batch");
  if (batch == 0)
    fail_at(locus_of(module, ValueRef{graph, inputs[0]}), "the batch of {} is empty",
            describe(module, ValueRef{graph, inputs[0]}));
  return inputs;
}

bool has_free_batch(const Module& module, GraphId graph, const std::vector<ValueId>& inputs) {
  std::set<const Symbol*> batch;
  for (const ValueId input : inputs)
    batch.insert(as_symbol(module[graph][input].fact.shape->front()));
  return !batch.contains(nullptr) && keeps_samples_apart(module, graph, batch);
}

std::vector<SizeEdit> rebatch(Editor& editor, GraphId graph, const std::vector<ValueId>& inputs,
                              const GivenSize& batch, const Listener& listener) {
  listener.begin("rebatching");
  const Module& module = editor.module();
  const Dim old = module[graph][inputs[0]].fact.shape->front();
  const Dim size = new_size(editor, {graph, inputs[0]}, 0, batch);
  if (old == size) return {};
  if (old == 1) {
    Plan plan(module);
    BatchFollower follower(editor, size);
    follower.follow_entry(graph, inputs);
    follower.make_plan(plan);
    return carry_out(editor, plan, {graph}, follower.graphs(), listener);
  }
  // A larger batch shows in the old sizes, and is a size like any other that must stay free.
  GraphSizes sizes(module, {graph});
  GivenList given;
  for (const ValueId id : inputs) {
    const Tensor input(module, {graph, id});
    given.push_back({.size = sizes.size(input, 0), .old = old, .value = size, .input = input});
  }
  Tables tables(Cutting::refused);
  Plan plan = make_plan(sizes, given, tables);
  require_samples_apart(sizes);
  return carry_out(editor, plan, {graph}, sizes.graphs(), listener);
}

}  // namespace shaper::resize
