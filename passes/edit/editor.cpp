#include "passes/edit/editor.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "ir/validate.h"
#include "passes/edit/copies.h"

namespace shaper {
namespace {

struct Heritage {
  NodeRef node;
  FileOperatorId inherits_from;
  bool is_asked_for = false;
};

/// What each operator that a patch makes may keep of its obstacles. The others are lowered before
/// the model is written. Needs the graph as it was.
std::vector<Heritage> heritage_of(const Objections& objections, Purpose purpose) {
  std::vector<Heritage> all;
  for (const Objection& each : objections) {
    if (!each.is_made) continue;
    const NodeRef node = each.op.ref();
    const bool is_first = all.empty() || all.back().node != node;
    if (is_first) all.push_back({.node = node});
    const Node& old = Operator(each.op.module(), {node.graph, each.inherited_from}).node();
    if (is_first || all.back().inherits_from) all.back().inherits_from = old.inherits_from;
    const bool is_the_point =
        purpose == Purpose::requested || (purpose == Purpose::preset && each.is_new_kind);
    all.back().is_asked_for |= each.inherited_from ? old.is_asked_for : is_the_point;
  }
  return all;
}

}  // namespace

Editor::Editor(Module& module, Inference& inference, Target target)
    : module_(module),
      inference_(inference),
      target_(target),
      effects_(module, inference.calls()),
      budget_(module),
      origins_(unchanged_origins(module)),
      journal_(module, inference) {
  for (const Graph& graph : module.graphs) {
    old_tensors_.push_back(graph.values().size());
    for (const Node& node : graph.nodes()) kinds_.set(row_of(node.code));
  }
}

Operator Editor::add_aside(NodeRef place, Node node) {
  if (place.node) node.position = module_[place].position;
  const NodeRef ref{place.graph, module_[place.graph].add_aside(std::move(node))};
  origins_[place.graph.index()].push_back(
      {.made_for = place.node ? origin_of(place).made_for : ref.node});
  self_check("an edit", [&] { validate(module_, ref); });
  inference_.infer_aside(ref);
  effects_.mark(ref);
  complete_operator(module_, ref);
  return {module_, ref};
}

void Editor::truncate(GraphId graph, size_t values, size_t nodes) {
  for (size_t node = nodes; node < module_[graph].nodes().size(); ++node)
    inference_.exchange_notes({graph, NodeId(node)}, {});
  module_[graph].truncate(values, nodes);
  origins_[graph.index()].resize(nodes);
}

Verdict Editor::apply(Patch& patch, bool (*mend)(Editor&, const Objections&)) {
  Verdict verdict;
  std::optional<Stopwatch> stopwatch;
  if (patch.is_timed() && target_.speeds() != nullptr) stopwatch.emplace(patch);
  verdict.is_applied = apply_if(patch, [&](const Objections& objections) {
    std::ranges::copy_if(objections, std::back_inserter(verdict.refused),
                         [&](const auto& each) { return !allows(patch.purpose(), target_, each); });
    if (!verdict.refused.empty() && (mend == nullptr || !mend(*this, verdict.refused)))
      return false;
    if (!stopwatch) return true;
    if (const auto reading = stopwatch->read(); reading.is_loss()) verdict.slowdown = reading;
    return !verdict.slowdown;
  });
  return verdict;
}

bool Editor::apply_if(Patch& patch, absl::FunctionRef<bool(const Objections&)> accepts) {
  absl::Cleanup drop = [&] { patch.drop(); };
  const bool is_required = patch.purpose() == Purpose::required;
  if (patch.changes_nothing() && !(is_required && patch.start_)) return false;
  patch.start();
  journal_.turn_to(patch.graph_id());
  absl::Cleanup undo = [this, mark = journal_.size()] { journal_.undo(mark); };
  if (!(is_required ? wire(patch) : wire_and_judge(patch, accepts))) {
    if (is_required) fail<InternalError>("an edit does not fit the graph");
    return false;
  }
  std::move(undo).Cancel();
  std::move(drop).Cancel();
  if (depth_ == 0) commit(patch.start_->value, is_required);
  patch.clear();
  return true;
}

bool Editor::wire(const Patch& patch) {
  if (patch.purpose() == Purpose::required)
    return Wiring(journal_, effects_, released_by_required_).wire(patch);
  released_.clear();
  Wiring wiring(journal_, effects_, released_, stopwatch_);
  if (!wiring.wire(patch)) return false;
  std::ranges::copy(wiring.sweep(), std::back_inserter(too_wide_to_sweep_));
  return true;
}

bool Editor::wire_and_judge(const Patch& patch,
                            absl::FunctionRef<bool(const Objections&)> accepts) {
  const size_t mark = journal_.size();
  if (!wire(patch)) return false;
  Objections objections;
  if (Judge judge(journal_, mark, module_, target_, patch.start_->node, patch.places_);
      judge.finds_fault()) {
    journal_.undo(mark);
    objections = judge.compare();
    const auto heritage = heritage_of(objections, patch.purpose());
    wire(patch);
    for (const auto& [node, inherits_from, is_asked_for] : heritage) {
      module_[node].inherits_from = inherits_from;
      module_[node].is_asked_for = is_asked_for;
    }
  }
  ++depth_;
  const absl::Cleanup leave = [this] { --depth_; };
  if (!accepts(objections)) return false;
  for (const Objection& objection : objections) {
    if (!objection.is_made && depth_ == 1) module_[objection.op.ref()].inherits_from = {};
  }
  return true;
}

bool Editor::sweep(NodeRef node) {
  if (module_[node].erased || module_[node.graph].has_read_result(node.node) ||
      !effects_.is_removable(node))
    return false;
  journal_.turn_to(node.graph);
  released_.clear();
  Wiring wiring(journal_, effects_, released_);
  wiring.erase(node.node);
  too_wide_to_sweep_ = wiring.sweep();
  commit(module_[node.graph].values().size(), false);
  return true;
}

void Editor::sweep_released() {
  for (const auto& [node, reader] :
       std::exchange(released_by_required_, {}) | std::views::reverse) {
    if (sweep(node)) note_absorbed(node, reader);
  }
}

void Editor::finish(const Listener& listener, bool keeps_tensors) {
  sweep_released();
  for (Graph& each : module_.graphs) each.sort();
  copy_overwritten_operands(*this, listener);
  module_.adopt_facts();
  if (!keeps_tensors) old_tensors_.clear();
  compact(module_, origins_, {.is_edited = has_edited_, .kept_tensors = old_tensors_}, listener);
}

}  // namespace shaper
