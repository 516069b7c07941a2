#include "passes/edit/judge.h"
#include <algorithm>
#include <map>
#include <set>

#include "passes/evaluate/known_tensor.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

/// To ask about a wider neighbour for each of its tensors would take quadratic time. What a patch
/// does to it is found when the whole model is judged, before it is written.
constexpr size_t most_neighbours = 64;

void sort_without_repeats(auto& nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
}

}  // namespace

std::string to_string(const Obstacle& obstacle) {
  return fmt::format("{} {}", obstacle.table == nullptr ? "TFLite" : obstacle.table->name,
                     obstacle.reason());
}

bool is_no_worse(const Obstacle& now, const Obstacle& before) {
  return now == before || (now.table == before.table && now.severity == before.severity &&
                           now.severity != Severity::wrong && now.table != nullptr);
}

bool allows(Purpose purpose, const Target& target, const Objection& objection) {
  using Kind = Obstacle::Kind;
  const Obstacle& obstacle = objection.obstacle;
  if (objection.inherited_from || objection.awaits_folding) return true;
  if (purpose == Purpose::optional || obstacle.severity == Severity::wrong) return false;
  if (obstacle.severity == Severity::slow) return true;
  // The file must be able to hold it, and nobody asks for a rank.
  return !target.is_named() && obstacle.table != nullptr && obstacle.kind != Kind::rank;
}

Judge::Judge(const Journal& journal, size_t mark, const Module& module, const Target& target,
             size_t first_new, std::span<const NodeId> places)
    : module_(module), target_(target), graph_(journal.graph_id()) {
  for (const Journal::Step& step : journal.since(mark)) note(step);
  const auto is_made_now = [&](NodeId node) { return node.index() >= first_new; };
  replaced_.erase(std::ranges::remove_if(replaced_, is_made_now).begin(), replaced_.end());
  sort_without_repeats(made_);
  sort_without_repeats(near_);
  for (const NodeId id : near_) {
    const Node& node = at(id).node();
    const bool is_new = id.index() >= first_new;
    const bool is_made = std::ranges::binary_search(made_, id);
    // An operator that is inlined from another subgraph is no news to the model.
    if (node.erased || (is_new && node.inherits_from) ||
        (!is_made && node.operands.size() + node.results.size() > most_neighbours))
      continue;
    for (const Obstacle& obstacle : target.obstacles(at(id))) {
      found_.push_back({.op = at(id),
                        .obstacle = obstacle,
                        .place = is_new ? places[id.index() - first_new] : id,
                        .is_made = is_made,
                        .awaits_folding = !is_made && reads_only_constants(at(id))});
      codes_.push_back(node.code);
    }
  }
}

void Judge::note(const Journal::Step& step) {
  const Overloaded cases{[&](const Journal::Linked& each) {
                           made_.push_back(each.node);
                           note_around(each.node);
                         },
                         [&](const Journal::Revised& each) {
                           made_.push_back(each.node);
                           replaced_.push_back(each.node);
                           note_around(each.node);
                           for (const ValueId old : each.before->node.operands) note_producer(old);
                         },
                         [&](const Journal::Erased& each) { replaced_.push_back(each.node); },
                         [&](const Journal::OperandSet& each) {
                           near_.push_back(each.use.node);
                           note_producer(at(each.use.node).node().operand(each.use.slot));
                           note_producer(each.old);
                         },
                         [&](const Journal::ResultSet& each) {
                           near_.push_back(each.node);
                           note_readers(at(each.node).node().results[each.slot]);
                         },
                         [&](const Journal::Stored& each) { note_readers(each.value); },
                         [&](const Journal::PortsSet& each) {
                           for (size_t i = 0; i < each.now.size(); ++i) {
                             if (each.now[i] != each.old[i]) note_producer(each.now[i]);
                           }
                         }};
  std::visit(cases, step);
}

void Judge::note_around(NodeId node) {
  near_.push_back(node);
  for (const ValueId operand : at(node).node().operands) note_producer(operand);
  for (const ValueId result : at(node).node().results) note_readers(result);
}

void Judge::note_producer(ValueId value) {
  if (value && module_[graph_][value].producer) near_.push_back(module_[graph_][value].producer);
}

void Judge::note_readers(ValueId value) {
  if (!value) return;
  for (const Use use : module_[graph_][value].uses) near_.push_back(use.node);
}

Objections Judge::compare() {
  std::set<OpCode> old_codes;
  for (const NodeId node : replaced_) old_codes.insert(at(node).code());
  for (size_t i = 0; i < found_.size(); ++i)
    found_[i].is_new_kind = found_[i].is_made && !old_codes.contains(codes_[i]);
  std::erase_if(found_, [&](const Objection& each) {
    return !each.is_made && std::ranges::any_of(target_.obstacles(each.op), [&](const auto& old) {
      return is_no_worse(each.obstacle, old);
    });
  });
  if (!found_.empty()) find_heirs();
  return std::move(found_);
}

// A new operator may have what the one in its place had. Each other obstacle that goes makes up for
// just one, or a single slow operator would excuse all of a large patch.
void Judge::find_heirs() {
  sort_without_repeats(replaced_);
  std::map<NodeId, Obstacles> before;
  for (const NodeId node : replaced_) {
    if (Obstacles had = target_.obstacles(at(node)); !had.empty()) before[node] = std::move(had);
  }
  const auto inherit = [&](Objection& heir, NodeId from, const Obstacles& had) {
    const auto had_it = [&](const Obstacle& old) { return is_no_worse(heir.obstacle, old); };
    if (std::ranges::any_of(had, had_it)) heir.inherited_from = from;
    return static_cast<bool>(heir.inherited_from);
  };
  std::set<NodeId> taken;
  for (Objection& each : found_) {
    const auto had = before.find(each.place);
    if (had != before.end() && inherit(each, had->first, had->second)) taken.insert(each.place);
  }
  std::erase_if(before, [&](const auto& entry) { return taken.contains(entry.first); });
  for (auto first = found_.begin(); first != found_.end();) {
    const auto last = std::find_if(first, found_.end(),
                                   [&](const Objection& each) { return each.op != first->op; });
    const auto lacks_heritage = [](const Objection& each) { return !each.inherited_from; };
    size_t tries = 0;
    for (auto had = before.begin(); had != before.end() && tries++ < most_neighbours &&
                                    std::any_of(first, last, lacks_heritage);) {
      bool is_taken = false;
      for (Objection& each : std::span(first, last))
        is_taken |= !each.inherited_from && inherit(each, had->first, had->second);
      had = is_taken ? before.erase(had) : std::next(had);
    }
    first = last;
  }
}

}  // namespace shaper
