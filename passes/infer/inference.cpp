#include "passes/infer/inference.h"

#include <algorithm>
#include <set>

#include "ir/formula/parse.h"
#include "ir/lookup.h"

namespace shaper {
namespace {

/// A round applies what the last one learned, and may learn more: one level of a U-Net, say.
constexpr int most_learning_rounds = 16;

bool all_numbers(const std::vector<GivenSize>& sizes) {
  return std::ranges::all_of(sizes, [](const GivenSize& size) { return size.number.has_value(); });
}

}  // namespace

Inference::Inference(Module& module, GivenSizes& given, const InferenceOptions& options,
                     const Listener& listener)
    : module_(module),
      given_(given),
      options_(options),
      listener_(listener),
      calls_(module),
      groups_(module, calls_),
      rule_(module, given, calls_, options, listener),
      constraints_(module.formulas, rule_.symbols()),
      worklist_(module) {}

void Inference::run() {
  listener_.begin("inferring");
  if (!std::exchange(started_, true)) {
    start();
  } else {
    learned_is_suspect_ = !constraints_.empty();
    const bool had_formulas = seed_changed_inputs();
    if (had_formulas && (learned_is_suspect_ || !options_.assumptions.empty())) unlearn();
    round_ = 0;
    if (given_.resized() != ran_as_resized_) revisit_stored_results();
  }
  ran_as_resized_ = given_.resized();
  while (true) {
    settle();
    for (const CallGroups::Group* group : groups_.take_stale()) infer_callees(*group);
    if (!rule_.variables().take_stale()) return;
    constraints_.forget();
    start();
  }
}

// Whether a stored shape is believed hangs on whether the model has been resized at all.
void Inference::revisit_stored_results() {
  const bool in_callee = std::ranges::any_of(notes_, [&](const auto& entry) {
    return entry.second.from_file && !is_entry(entry.first.graph);
  });
  for (const auto& [node, notes] : notes_) {
    if (is_entry(node.graph) && (notes.from_file || (in_callee && !notes.calls.empty())))
      worklist_.push(node);
  }
}

Fact Inference::given_fact(ValueRef ref) {
  const Value& value = module_[ref];
  Fact fact{.shape = value.stored.shape(), .type = value.stored_type};
  if (const auto given = value.is_input ? given_.find(ref) : std::nullopt) {
    Dims dims;
    for (const auto& [number, name] : given->sizes) {
      const Site site{.origin = Origin::named_input,
                      .graph = ref.graph.index(),
                      .place = ref.value.index(),
                      .index = static_cast<uint32_t>(dims.size())};
      const Dim size = number ? Dim(*number) : Dim::unknown();
      dims.push_back(name.empty() ? size : rule_.symbols().named(site, name));
    }
    fact.shape = std::move(dims);
    fact.contents = given->contents;
  }
  rule_.symbols().complete(ref, fact);
  return fact;
}

void Inference::start() {
  rule_.symbols().next_round();
  for (const GraphId id : module_.graph_ids()) {
    Graph& graph = module_[id];
    for (const ValueId value : graph.value_ids()) {
      Value& tensor = graph[value];
      if (!tensor.is_computed()) {
        tensor.fact = given_fact({id, value});
      } else if (tensor.fact.visited) {
        tensor.fact = {};
      }
    }
    if (is_entry(id)) worklist_.push_all(id);
  }
  round_ = 0;
  given_.take_changed();
  groups_.mark_all_stale();
  seed_inputs();
  assume();
}

// This and the next two return whether an input that changed has or had a formula.
bool Inference::seed_inputs() {
  for (const GraphId id : rule_.symbols().release_names()) {
    if (!is_entry(id)) groups_.mark_stale(id);
  }
  bool had_formulas = false;
  for (const GraphId id : module_.graph_ids()) {
    if (!is_entry(id)) continue;
    for (const ValueId input : module_[id].inputs()) had_formulas |= seed({id, input});
  }
  return had_formulas;
}

bool Inference::seed_changed_inputs() {
  bool had_formulas = false;
  bool renames = false;
  for (const ValueRef input : given_.take_changed()) {
    if (!is_entry(input.graph)) groups_.mark_stale(input.graph);
    if (!is_entry(input.graph) || !all_numbers(seeded_from_[input]) ||
        !all_numbers(given_.current(input).sizes)) {
      renames = true;
    } else {
      had_formulas |= seed(input);
    }
  }
  // A name goes to the first size that asks for it, which may now be another input's.
  return (renames && seed_inputs()) || had_formulas;
}

bool Inference::seed(ValueRef input) {
  Fact fact = given_fact(input);
  Value& value = module_[input];
  const std::vector<GivenSize> sizes = given_.find(input).value_or(GivenInput{}).sizes;
  // A symbol that was solved for looks like a number, so compare what was asked for too.
  const auto before = std::exchange(seeded_from_[input], sizes);
  if (before == sizes && fact.identical(value.fact)) return false;
  value.fact = std::move(fact);
  worklist_.push_readers(input);
  const auto is_fixed = [&](const std::vector<GivenSize>& asked) {
    return asked.empty() ? is_static(value.stored.shape()) : all_numbers(asked);
  };
  return !is_fixed(before) || !is_fixed(sizes) || is_index_type(value.fact.type);
}

void Inference::assume() {
  assumed_.clear();
  for (const auto& [text, signature] : options_.assumptions) {
    const GraphId scope = signature ? find_signature(module_, *signature) : GraphId{};
    const auto lookup = [&](std::string_view name) {
      return rule_.symbols().find_input_size(scope, name);
    };
    for (const Condition& condition : parse_conditions(text, lookup)) {
      if (decide(rule_.symbols().resolved(condition)) == Answer::no)
        fail<BadRequest>("the assumption {} cannot hold", quote(text));
      constraints_.learn(condition, {});
      assumed_.push_back(condition);
    }
  }
  if (constraints_.take_news()) seed_inputs();
}

void Inference::settle() {
  for (drain(); constraints_.take_news(); drain()) {
    ++round_;
    next_round();
  }
  learned_is_suspect_ = bounds_moved_ = false;
}

void Inference::next_round() {
  rule_.symbols().next_round();
  for (const GraphId id : module_.graph_ids()) {
    if (!is_entry(id)) continue;
    for (const ValueId value : module_[id].value_ids()) {
      Value& tensor = module_[id][value];
      if (!tensor.is_computed() && !is_static(tensor.stored.shape()))
        tensor.fact = given_fact({id, value});
    }
  }
  seed_inputs();
  for (const NodeRef node : symbolic_) worklist_.push(node);
}

[[gnu::noinline]] void Inference::unlearn() {
  learned_is_suspect_ = false;
  constraints_.forget();
  round_ = 0;
  next_round();
  assume();
  symbolic_.clear();
  is_symbolic_ = {};
}

bool Inference::touches_formula(NodeRef node) const {
  if (module_.formulas.empty()) return false;
  const Graph& graph = module_[node.graph];
  const Node& own = graph[node.node];
  const auto has_formula = [&](const ValueIds& ids) {
    bool any = false;
    for (const ValueId id : ids)
      any |= id && !graph[id].fact.is_plain() && graph[id].fact.has_formula();
    return any;
  };
  return has_formula(own.operands) || has_formula(own.results);
}

[[gnu::flatten, gnu::noinline]] void Inference::drain() {
  for (size_t done = 0; !worklist_.empty(); ++done) {
    listener_.advance("inferring", done, done + worklist_.size());
    if ((done + 1) % Source::tables_between_unloads == 0) module_.source->unload();
    const NodeRef node = worklist_.pop();
    if (learned_is_suspect_ && (is_symbolic_.contains(node) || touches_formula(node))) {
      worklist_.push(node);
      unlearn();
    } else if (rule_.is_ready(node)) {
      visit(node);
    }
  }
}

void Inference::visit(NodeRef node) {
  rule_.memo().clear();
  worklist_.take_stale(node);
  const uint64_t epoch = module_.formulas.epoch();
  ValueIds changed;
  Notes notes = rule_.infer(node, changed);
  if (touches_formula(node)) {
    if (is_symbolic_.insert(node)) symbolic_.push_back(node);
    bounds_moved_ |= module_.formulas.epoch() != epoch;
    // A formula that is spelled as before may now simplify further downstream.
    if (bounds_moved_) changed = module_[node].results;
  }
  for (const ValueId value : changed) {
    if (value) worklist_.push_readers({node.graph, value});
  }
  if (round_ < most_learning_rounds) {
    for (const Condition& need : notes.needs) constraints_.learn(need, node);
  }
  if (!notes.calls.empty()) groups_.mark_stale(notes.calls[0].graph);
  if (!notes.empty() || !notes_.empty()) keep(node, std::move(notes));
}

[[gnu::noinline]] void Inference::keep(NodeRef node, Notes&& notes) {
  if (!notes.warnings.empty()) {
    warned_.insert(node);
  } else if (!warned_.empty()) {
    warned_.erase(node);
  }
  if (!notes.empty()) {
    notes_.insert_or_assign(node, std::move(notes));
  } else if (!notes_.empty()) {
    notes_.erase(node);
  }
}

void Inference::infer_callees(const CallGroups::Group& group) {
  rule_.memo().clear();
  joined_calls_.clear();
  for (const NodeRef caller : group.callers) {
    if (const auto found = notes_.find(caller); found != notes_.end())
      collect_calls(found->second, true);
  }
  for (const GraphId id : group.graphs) {
    infer_callee(id);
    collect_calls(id);
  }
}

void Inference::collect_calls(GraphId caller) {
  const auto own = joined_calls_.find(caller);
  const bool caller_runs = own == joined_calls_.end() || own->second.may_run;
  for (auto entry = notes_.lower_bound({caller, NodeId(0)});
       entry != notes_.end() && entry->first.graph == caller; ++entry) {
    if (!module_[entry->first].erased) collect_calls(entry->second, caller_runs);
  }
}

void Inference::collect_calls(const Notes& notes, bool caller_runs) {
  for (Call call : notes.calls) {
    call.may_run &= caller_runs;
    joined_calls_.try_emplace(call.graph, call).first->second.absorb(call);
  }
}

void Inference::infer_callee(GraphId id) {
  Graph& graph = module_[id];
  if (calls_.is_exposed(id) || !joined_calls_.contains(id)) {
    Call outside{.graph = id, .may_run = calls_.is_exposed(id)};
    for (const ValueId input : graph.inputs()) outside.arguments.push_back(given_fact({id, input}));
    joined_calls_.try_emplace(id, outside).first->second.absorb(outside);
  }
  const Call& call = joined_calls_.at(id);
  rule_.pass(id, call.arguments);
  for (const NodeId node : graph.schedule()) {
    try {
      ValueIds changed;
      keep({id, node}, rule_.infer({id, node}, changed));
    } catch (const NodeFault&) {
      if (call.may_run) throw;
      // A branch that is never taken need not fit these sizes. Nothing is known of what it makes.
      keep({id, node}, {});
      for (const ValueId result : graph[node].results) {
        if (result) graph[result].fact = given_fact({id, result});
      }
    }
  }
}

void Inference::for_each_running_graph(const std::function<void(GraphId)>& visit) {
  joined_calls_.clear();
  for (const GraphId id : calls_.callers_first()) {
    const bool runs = is_entry(id) || calls_.is_exposed(id) ||
                      (joined_calls_.contains(id) && joined_calls_.at(id).may_run);
    if (!is_entry(id)) infer_callee(id);
    if (runs) visit(id);
    collect_calls(id);
  }
}

void Inference::update(NodeRef node) {
  worklist_.take_stale(node);
  ValueIds changed;
  keep(node, rule_.infer(node, changed));
  for (const ValueId value : changed) worklist_.push_readers({node.graph, value});
}

bool Inference::infer_aside(NodeRef node) {
  ValueIds changed;
  keep(node, rule_.infer(node, changed));
  return !changed.empty();
}

Notes Inference::exchange_notes(NodeRef node, Notes notes) {
  auto old = notes_.extract(node);
  keep(node, std::move(notes));
  return old ? std::move(old.mapped()) : Notes{};
}

Findings Inference::findings() const {
  Findings result{
      .requirements = requirements(), .size_names = given_.names(), .resized = given_.resized()};
  for (const auto& [node, notes] : notes_) {
    if (notes.from_file) result.from_file.insert(node);
  }
  return result;
}

Requirements Inference::requirements() const {
  Requirements result = constraints_.requirements();
  std::set<Condition, ConditionOrder> listed;
  const auto add = [&](const Condition& condition, NodeRef node) {
    const Condition simplest = simplified(condition);
    if (!proven(simplest) && listed.insert(simplest).second)
      result.push_back({.condition = simplest, .node = node});
  };
  for (const Condition& condition : assumed_) add(rule_.symbols().resolved(condition), {});
  for (const auto& [node, notes] : notes_) {
    if (!is_entry(node.graph)) continue;
    for (const Condition& need : notes.needs) add(need, node);
  }
  return result;
}

}  // namespace shaper
