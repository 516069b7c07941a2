// Giving a Model other sizes than those that are baked into its constants.

#include "passes/resize/resize.h"
#include "compiler/requests.h"
#include "compiler/transaction.h"
#include "passes/analysis/size_measurer.h"
#include "passes/edit/shared_subgraphs.h"
#include "passes/metadata/kept_budget.h"
#include "passes/resize/request.h"

namespace shaper {
namespace {

/// The first graph and those of the signatures. Compacting keeps this order.
std::vector<GraphId> entry_graphs(const Module& module) {
  std::vector<GraphId> graphs{GraphId(0)};
  std::ranges::transform(module.signatures, std::back_inserter(graphs), &Signature::graph);
  return graphs;
}

std::vector<GraphId> without_repeats(const std::vector<GraphId>& graphs) {
  std::vector<GraphId> distinct;
  std::set<GraphId> seen;
  std::ranges::copy_if(graphs, std::back_inserter(distinct),
                       [&](GraphId id) { return seen.insert(id).second; });
  return distinct;
}

/// A size that is dynamic already has nothing baked in, and is simply given.
void give_dynamic_sizes(const Module& module, const resize::NewShapes& shapes, GivenSizes& given) {
  std::map<ValueRef, GivenInput> changes;
  for (const auto& [input, wanted] : shapes) {
    const Shape& shape = module[input].fact.shape;
    if (is_static(shape)) continue;
    std::vector<GivenSize> sizes = wanted;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      if ((*shape)[axis].is_number()) sizes[axis] = {.number = (*shape)[axis].number()};
    }
    changes[input] = {.sizes = std::move(sizes)};
  }
  given.give_all(std::move(changes));
}

void take_back_static_sizes(const Module& module, const resize::NewShapes& shapes,
                            GivenSizes& given) {
  std::map<ValueRef, GivenInput> changes;
  for (const ValueRef input : shapes | std::views::keys) {
    const std::vector<GivenSize> stored = GivenInput::as_stored(module[input].stored).sizes;
    std::vector<GivenSize> sizes = given.current(input).sizes;
    if (sizes.size() != stored.size()) continue;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (stored[axis].number) sizes[axis] = stored[axis];
    }
    changes[input] = {.sizes = std::move(sizes)};
  }
  given.give_all(std::move(changes));
}

void warn_if_out_of_step(const std::set<std::string_view>& shared_before, const Module& module,
                         const Listener& listener) {
  const std::set<std::string_view> shared_now = resize::names_in_step(module);
  std::vector<std::string_view> names;
  std::ranges::set_difference(shared_before, shared_now, std::back_inserter(names));
  if (names.empty()) return;
  listener.warn(fmt::format(
      "the signatures no longer match: their inputs {}{} had one shape, and no longer do",
      quote(names[0]), names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""));
}

}  // namespace

void Model::Session::change_sizes(const std::function<resize::Resized(Editor&)>& change) {
  has_unjudged_changes = true;
  size_t copies = 0;
  if (has_shared_subgraphs(module())) {
    transform(
        [&](Module& module, Inference& /*inference*/) { copies = copy_shared_subgraphs(module); });
  }
  transform([&](Module& module, Inference& inference) {
    Editor editor(module, inference, module.format);
    const auto measure = [&] {
      return DescribedSizes::matter_to(module)
                 ? measure_described_sizes(module, DescribedSizes::Of::stored_shapes)
                 : DescribedSizes{};
    };
    const DescribedSizes described = measure();
    resize::Resized resized = change(editor);
    follow_described_sizes(described, measure());
    std::ranges::move(resized.edits, std::back_inserter(size_edits));
    for (SizeQuestion& question : resized.questions) {
      const bool is_repeated = std::ranges::any_of(questions, [&](const SizeQuestion& earlier) {
        return earlier.id == question.id && earlier.answer == question.answer;
      });
      if (!is_repeated) questions.push_back(std::move(question));
    }
    if (copies > 0) merge_subgraph_copies(module, copies, listener());
  });
}

std::vector<GraphId> Model::Session::resized_graphs(const std::vector<std::string>& keys) const {
  const std::vector<GraphId> graphs = graphs_of(keys);
  return without_repeats(graphs.empty() ? entry_graphs(module()) : graphs);
}

void Model::Session::resize_baked(const std::vector<InputShape>& shapes,
                                  const std::vector<std::string>& keys,
                                  const resize::Choices& choices) {
  try {
    resize_without_hints(shapes, keys, choices);
  } catch (const resize::SizesRefused& refusal) {
    throw Fault(refusal.what() + size_hints(shapes, keys, choices), refusal.locus);
  }
}

void Model::Session::resize_without_hints(const std::vector<InputShape>& shapes,
                                          const std::vector<std::string>& keys,
                                          const resize::Choices& choices) {
  const Module& module = *module_;
  resize::NewShapes wanted = resize::match_inputs(module, resized_graphs(keys), shapes);
  const std::set<std::string_view> in_step = resize::names_in_step(module);
  resize_inputs(std::move(wanted), choices);
  warn_if_out_of_step(in_step, module, listener());
}

void Model::Session::resize_inputs(resize::NewShapes wanted, const resize::Choices& choices) {
  const Module& module = *module_;
  if (module.find_metadata(strips_mark_name) != nullptr) {
    fail(
        "its layers were cut into strips to meet a budget, and those fit only its present sizes\n"
        "  hint: resize the model that it was made from, and give the budget with that");
  }
  // This is the resize that the refusal of those sizes asks for, so it starts from the stored ones.
  if (!pending_changes().empty()) take_back_static_sizes(module, wanted, resize());
  infer();
  const std::vector<resize::NewBatch> batches = resize::take_unit_batches(module, wanted);
  give_dynamic_sizes(module, wanted, resize());
  const std::vector<GraphId> entries = entry_graphs(module);
  change_sizes([&](Editor& editor) { return resize::resize(editor, wanted, choices, listener()); });
  for (const resize::NewBatch& batch : batches) {
    const auto entry =
        static_cast<size_t>(std::ranges::find(entries, batch.graph) - entries.begin());
    const GraphId graph = entry_graphs(module)[entry];
    std::vector<ValueId> inputs;
    for (const size_t index : batch.inputs) inputs.push_back(module[graph].inputs()[index]);
    change_sizes([&](Editor& editor) {
      return resize::rebatch(editor, graph, inputs, batch.size, choices, listener());
    });
  }
}

void Model::Session::rebatch(GivenSize size, const resize::Choices& choices) {
  if (size.number == 0) fail<BadRequest>("a batch has at least one sample");
  if (size == GivenSize{}) size.name = "batch";
  infer();
  const Module& module = *module_;
  const GraphId graph = entry;
  const std::vector<ValueId> inputs = resize::batched_inputs(module, graph);
  if (!module[graph][inputs[0]].fact.shape->front().is_number()) {
    if (resize::has_free_batch(module, graph, inputs))
      return resize().set_first_sizes(graph, inputs, size);
    // Some operator is made for one sample, and so the model counts as that.
    resize().set_first_sizes(graph, inputs, {.number = 1});
  }
  change_sizes([&](Editor& editor) {
    return resize::rebatch(editor, graph, inputs, size, choices, listener());
  });
}

void Model::resize(std::string_view shapes, const std::vector<std::string>& signatures,
                   const std::vector<Choice>& choices) {
  resize_to(ShapeList(std::string(shapes)).shapes, signatures, choices);
}

void Model::resize_to(const std::vector<NewShape>& shapes,
                      const std::vector<std::string>& signatures,
                      const std::vector<Choice>& choices) {
  const Session::Transaction transaction(*session_);
  session_->guard(
      [&] { session_->resize_baked(input_shapes_of(shapes), signatures, choices_of(choices)); });
  session_->require_answers();
}

void Model::rebatch(std::string_view batch, const std::vector<Choice>& choices) {
  rebatch_to(std::string(batch), choices);
}

void Model::rebatch_to(const Dimension& batch, const std::vector<Choice>& choices) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { session_->rebatch(given_size_of(batch), choices_of(choices)); });
  session_->require_answers();
}

std::vector<std::string> Model::size_edits() const {
  std::vector<std::string> lines;
  for (const SizeEdit& edit : session_->size_edits) lines.push_back(to_string(edit));
  return lines;
}

}  // namespace shaper
