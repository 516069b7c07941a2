#include "passes/resize/resize.h"

#include "passes/metadata/entries.h"
#include "passes/resize/batch/follower.h"
#include "passes/resize/batch/mixing.h"
#include "passes/resize/planner.h"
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

Resized carry_out(Editor& editor, Planned planned, const std::vector<GraphId>& entries,
                  const std::vector<GraphId>& graphs, const Listener& listener) {
  Module& module = editor.module();
  Plan& plan = planned.plan;
  for (const GraphId entry : entries) name_input_sizes(module, plan, entry);
  try {
    update_graphs(editor, plan, graphs);
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.what() + notes_on_open(planned.questions), refusal.locus);
  }
  if (!plan.is_empty()) drop_memory_plans(module);
  editor.finish(listener);
  if (listener.trace) {
    for (const SizeEdit& edit : plan.edits) listener.trace(to_string(edit));
  }
  return {.edits = std::move(plan.edits), .questions = std::move(planned.questions)};
}

std::vector<GraphId> graphs_with(const NewShapes& shapes) {
  std::vector<GraphId> entries;
  for (const ValueRef input : shapes | std::views::keys) {
    if (entries.empty() || entries.back() != input.graph) entries.push_back(input.graph);
  }
  return entries;
}

/// `size_for` is asked for each size that is a number.
GivenList given_list(GraphSizes& sizes, const NewShapes& shapes,
                     const std::function<Dim(ValueRef, size_t axis, const GivenSize&)>& size_for) {
  GivenList given;
  for (const auto& [ref, wanted] : shapes) {
    const Tensor input(sizes.module(), ref);
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      const Dim old = input.dims()[axis];
      given.push_back({.size = sizes.size(input, axis),
                       .old = old,
                       .value = old.is_number() ? size_for(ref, axis, wanted[axis]) : old,
                       .input = input,
                       .axis = axis});
    }
  }
  return given;
}

Planned plan_or_refuse(Planner& planner, const GivenList& given, const Choices& choices) {
  try {
    return planner.plan(given, choices);
  } catch (const Refusal& refusal) {
    throw SizesRefused(refusal.what(), refusal.locus);
  }
}

}  // namespace

Resized resize(Editor& editor, const NewShapes& shapes, const Choices& choices,
               const Listener& listener) {
  listener.begin("resizing");
  const std::vector<GraphId> entries = graphs_with(shapes);
  Planner planner(editor.module(), entries, Change::sizes);
  const GivenList given =
      given_list(planner.sizes(), shapes, std::bind_front(new_size, std::ref(editor)));
  return carry_out(editor, plan_or_refuse(planner, given, choices), entries,
                   planner.sizes().graphs(), listener);
}

SizeTrials::SizeTrials(Module& module, const NewShapes& shapes)
    : planner_(std::make_unique<Planner>(module, graphs_with(shapes), Change::sizes)) {}

SizeTrials::~SizeTrials() = default;

SizeTrials::Prospect SizeTrials::judge(const NewShapes& shapes, const Choices& choices) {
  if (planner_->is_spent()) return Prospect::refused;
  const Module& module = planner_->sizes().module();
  const GivenList given = given_list(
      planner_->sizes(), shapes, [&](ValueRef input, size_t axis, const GivenSize& size) {
        return size.number ? *size.number : (*module[input].fact.shape)[axis];
      });
  try {
    const Planned planned = planner_->plan(given, choices);
    return std::ranges::any_of(planned.questions, is_unanswered) ? Prospect::asks : Prospect::fits;
  } catch (const Complaint&) {
    return Prospect::refused;
  }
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

Resized rebatch(Editor& editor, GraphId graph, const std::vector<ValueId>& inputs,
                const GivenSize& batch, const Choices& choices, const Listener& listener) {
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
    return carry_out(editor, {.plan = std::move(plan)}, {graph}, follower.graphs(), listener);
  }
  // A larger batch shows in the old sizes, and is a size like any other that must stay free.
  Planner planner(editor.module(), {graph}, Change::batch);
  GraphSizes& sizes = planner.sizes();
  GivenList given;
  for (const ValueId id : inputs) {
    const Tensor input(module, {graph, id});
    given.push_back({.size = sizes.size(input, 0), .old = old, .value = size, .input = input});
  }
  Planned planned = planner.plan(given, choices);
  require_samples_apart(sizes);
  return carry_out(editor, std::move(planned), {graph}, sizes.graphs(), listener);
}

}  // namespace shaper::resize
