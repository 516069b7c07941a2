// What only a slice reads need not be computed in full:
//
//   FULLY_CONNECTED(NORM(x), w)[:, -1]  ->  FULLY_CONNECTED(NORM(x[:, -1]), w)
//
// From the last operator to the first, each tensor collects the portions that its readers need. If
// that is all of its readers, and its producer treats that axis apart, the producer is narrowed and
// asks the same of its operands. Each connected set of narrowed operators is then one patch.

#include <map>
#include <unordered_map>

#include "passes/analysis/cost.h"
#include "passes/analysis/inner_loops.h"
#include "passes/rewrite/speed/portions.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

constexpr double largest_share = 0.75;
/// In elements. Less is not worth further slices.
constexpr double least_saving = 4096;
constexpr double macs_per_element = 8;

/// The portions of old tensors that a patch has so far.
class HeldPortions {
 public:
  void add(Tensor whole, const Portion& portion, Tensor held) {
    held_[whole.id()].emplace_back(portion, held);
  }

  /// The first that is held of a narrowed tensor contains all that its readers need.
  Tensor take(Patch& patch, Tensor whole, const Portion& wanted) {
    for (const auto& [portion, held] : held_[whole.id()]) {
      if (portion.joined_with(wanted) == portion) return take_portion(patch, held, wanted, portion);
    }
    patch.offer(whole);
    const Tensor taken = take_portion(patch, whole, wanted);
    add(whole, wanted, taken);
    return taken;
  }

 private:
  std::map<ValueId, std::vector<std::pair<Portion, Tensor>>> held_;
};

class Hoisting {
 public:
  explicit Hoisting(const Pass& pass) : pass_(pass) {}

  bool run() {
    const std::vector<NodeId> schedule = pass_.graph().schedule();
    for (size_t turn = schedule.size(); turn-- > 0;) plan(pass_.at(schedule[turn]), turn);
    bool changed = false;
    for (const NodeId slice : slices_) {
      if (steps_.contains(slice.index())) changed |= apply(take_steps_around(slice));
    }
    return changed;
  }

 private:
  struct Need {
    std::optional<Portion> portion;  ///< Nothing if the readers' portions have no union.
    size_t uses = 0;
  };
  struct Step {
    Operator op;
    size_t turn = 0;
    Portions operands;
    std::optional<Portion> result;  ///< Nothing for a slice whose result stays as it is.
  };
  using Steps = std::map<size_t, Step>;  ///< By turn.

  [[nodiscard]] std::optional<Portion> needed_of(Tensor tensor) const {
    const auto need = needs_.find(tensor.id().index());
    if (need == needs_.end() || need->second.uses != tensor.value().uses.size() ||
        tensor.value().is_output())
      return std::nullopt;
    const auto& portion = need->second.portion;
    return portion && portion->share() <= largest_share ? portion : std::nullopt;
  }

  void add(Step step) {
    for (size_t slot = 0; slot < step.operands.size(); ++slot) {
      if (!step.operands[slot]) continue;
      Need& need = needs_[step.op.operand(slot).id().index()];
      if (need.uses++ == 0) {
        need.portion = step.operands[slot];
      } else if (need.portion) {
        need.portion = need.portion->joined_with(*step.operands[slot]);
      }
    }
    steps_.emplace(step.op.ref().node.index(), std::move(step));
  }

  void plan(Operator op, size_t turn) {
    const auto portion = needs_.empty() || !op.result() ? std::nullopt : needed_of(op.result());
    const std::vector<Portion> cut = portions_cut_by(op);
    if (!portion && cut.empty()) return;
    const Patch patch(pass_.editor, op, pass_.purpose);
    if (auto operands = portion ? portions_for(patch, op, *portion) : std::nullopt)
      return add({op, turn, std::move(*operands), portion});
    const Operator producer = op.operand(0).producer();
    const auto passes = std::ranges::find_if(
        cut, [&](const Portion& each) { return producer && portions_for(patch, producer, each); });
    if (passes == cut.end()) return;
    add({op, turn, {*passes}, {}});
    slices_.push_back(op.ref().node);
  }

  /// Removes the steps that narrowed tensors connect with this one.
  Steps take_steps_around(NodeId slice) {
    Steps found;
    for (std::vector pending{slice}; !pending.empty();) {
      auto entry = steps_.extract(pending.back().index());
      pending.pop_back();
      if (!entry) continue;
      const Step& step = found[entry.mapped().turn] = std::move(entry.mapped());
      for (size_t slot = 0; slot < step.operands.size(); ++slot) {
        const NodeId producer = step.op.operand(slot).value().producer;
        const auto other = step.operands[slot] ? steps_.find(producer.index()) : steps_.end();
        if (other != steps_.end() && other->second.result) pending.push_back(producer);
      }
      if (!step.result) continue;
      for (const Use use : step.op.result().value().uses) pending.push_back(use.node);
    }
    return found;
  }

  static double saving_of(const Steps& steps) {
    double saved = 0;
    for (const Step& step : steps | std::views::values) {
      if (!step.result || is_reshape(step.op)) continue;
      saved += (1 - step.result->share()) *
               (nominal_count(step.op.result()) + nominal(macs_of(step.op)) / macs_per_element);
    }
    return saved;
  }

  static void build(Patch& patch, const Steps& steps) {
    HeldPortions held;
    for (const auto& [op, turn, portions, result] : steps | std::views::values) {
      patch.move_to(op);
      Tensors operands = op.operands();
      for (size_t slot = 0; slot < portions.size(); ++slot) {
        if (portions[slot]) operands[slot] = held.take(patch, operands[slot], *portions[slot]);
      }
      const Dims dims = op.result().dims();
      if (result) {
        held.add(op.result(), *result,
                 run_on_portions(patch, op, operands, *result->shape_within(dims)));
      } else {
        patch.forward(op.result(), run_on_portions(patch, op, operands, dims));
      }
    }
  }

  bool apply(const Steps& steps) {
    if (saving_of(steps) < least_saving) return false;
    const Operator last = steps.rbegin()->second.op;
    Patch patch(pass_.editor, last, pass_.purpose);
    return try_to_build([&](Patch& into, Operator) { build(into, steps); }, patch, last) &&
           pass_.editor.apply(patch);
  }

  const Pass& pass_;
  std::unordered_map<size_t, Need> needs_;  ///< By the index of the tensor.
  std::unordered_map<size_t, Step> steps_;  ///< By that of the operator.
  std::vector<NodeId> slices_;              ///< Those that stay, and that the search starts from.
};

}  // namespace

bool hoist_slices(const Pass& pass) { return Hoisting(pass).run(); }

}  // namespace shaper::rewrite
