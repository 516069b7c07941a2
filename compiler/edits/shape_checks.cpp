// Warning when new input sizes change what a model does.

#include "compiler/hints.h"
#include "compiler/session.h"
#include "passes/analysis/changed_meaning.h"

namespace shaper {
namespace {

constexpr size_t most_meaning_warnings = 5;

bool stores_all_shapes(const Module& module) {
  return std::ranges::all_of(module.graphs, [](const Graph& graph) {
    return std::ranges::all_of(graph.values(), [](const Value& value) {
      return !value.producer || value.stored.ranked || value.stored.is_ambiguous();
    });
  });
}

/// The shapes at the model's own input sizes, which replace its facts. Empty if it does not run.
std::map<ValueRef, Shape> infer_old_shapes(Module& module, InferenceOptions options) {
  options.assumptions.clear();
  GivenSizes as_stored(module);
  const Listener silent;
  try {
    Inference(module, as_stored, options, silent).run();
  } catch (const Fault&) {
    return {};
  }
  std::map<ValueRef, Shape> shapes;
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId value : module[graph].value_ids())
      shapes[{graph, value}] = module[graph][value].fact.shape;
  }
  return shapes;
}

}  // namespace

void Model::Session::check_meaning() {
  if (!given_->resized() || std::exchange(checked_meaning_, true)) return;
  std::map<ValueRef, Shape> inferred;
  if (!stores_all_shapes(*module_)) inferred = infer_old_shapes(edit(), options_);
  infer();
  std::vector<std::string> messages = changes_of_meaning(*module_, [&](ValueRef value) {
    return inferred.empty() ? (*module_)[value].stored.shape() : inferred.at(value);
  });
  if (messages.empty()) return;
  if (const size_t count = messages.size(); count > most_meaning_warnings) {
    messages.resize(most_meaning_warnings);
    messages.push_back(counted(count - most_meaning_warnings, "more such warning"));
  }
  messages.back() += resize_hint(*module_, *given_);
  std::ranges::for_each(messages, listener_.warn);
}

}  // namespace shaper
