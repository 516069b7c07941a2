#include "passes/lower/lowering.h"

#include <absl/cleanup/cleanup.h>

#include <bitset>
#include <set>

#include "passes/target/fit.h"
#include "passes/target/table.h"

namespace shaper::lower {
namespace {

constexpr size_t deepest_nesting = 6;
/// A search for one operator gives up after this many patches have been dropped.
constexpr int most_dead_ends = 64;

bool contains(const Obstacles& obstacles, const Obstacle& obstacle) {
  return std::ranges::find(obstacles, obstacle) != obstacles.end();
}

/// It follows from a delegate's partitions, so the operator alone may not show it.
bool is_lost_result(const Obstacle& obstacle) {
  return obstacle.table != nullptr && obstacle.table->merging &&
         obstacle.limit == &obstacle.table->merging->lost_result;
}

std::vector<Problem> find_lost_results(const Module& module, const Target& target) {
  std::vector<Problem> found;
  if (target.table() == nullptr || !target.table()->merging) return found;
  for (const auto& [node, obstacle] : find_misreadings(module, target)) {
    if (is_lost_result(obstacle)) found.push_back({node, obstacle});
  }
  return found;
}

/// `ADD #3 'y', as gpu lines up a constant with other axes`.
std::string describe_with(Operator op, const Obstacles& obstacles) {
  const auto text = [](const Obstacle& obstacle) { return to_string(obstacle); };
  return fmt::format("{}, as {}", describe(op.module(), op.ref()),
                     fmt::join(obstacles | std::views::transform(text), " and "));
}

bool widens_index(Operator op) {
  return op.is(OpCode::CAST) && op.operand(0).type() == TensorType::INT32 &&
         op.result().type() == TensorType::INT64;
}

/// These may stay though the target objects, as they cancel against the next operator's.
bool may_cancel(const Objection& objection) {
  const Operator op = objection.op;
  const Obstacle& obstacle = objection.obstacle;
  if (!objection.is_made || obstacle.severity == Severity::wrong) return false;
  if (op.is(OpCode::RESHAPE))
    return obstacle.severity == Severity::slow || obstacle.kind == Obstacle::Kind::rank;
  return widens_index(op);
}

class Lowerer {
 public:
  Lowerer(Editor& editor, bool only_early, const Listener& listener, Ledger* ledger = nullptr)
      : editor_(editor),
        listener_(listener),
        ledger_(ledger),
        driver_(editor, "lowering", rows_.size(), listener) {
    if (ledger != nullptr) meter_.emplace(editor.module());
    for (size_t row = 0; row < rows_.size(); ++row) {
      const Lowering::Kind kind = rows_[row].kind;
      if (only_early ? kind == Lowering::Kind::early : is_open(kind))
        driver_.add_row(row, rows_[row]);
    }
  }

  [[nodiscard]] Driver& driver() { return driver_; }

  bool remove_all(const Objections& objections) { return settle({}, objections); }
  bool remove_or_ease_all(const Objections& objections) {
    return std::ranges::all_of(objections, [&](const Objection& each) {
      if (has(each.op, each.obstacle)) lower(each.op, {each.obstacle});
      return !has(each.op, each.obstacle);
    });
  }

  /// First looks for operators that the target has nothing against. Failing that, it makes do with
  /// milder obstacles, and with the others that the operator has.
  void lower(Operator op, Obstacles wanted) {
    if (wanted.empty()) return;
    const std::string before = listener_.trace ? describe_with(op, wanted) : "";
    is_widening_ = widens_index(op);
    std::ranges::stable_sort(wanted, std::greater{}, &Obstacle::severity);
    const auto search = [&](std::span<const Obstacle> obstacles, bool is_lenient) {
      dead_ends_ = 0;
      return std::ranges::any_of(obstacles, [&](const Obstacle& obstacle) {
        if (is_lenient && obstacle.severity == Severity::slow) return false;
        tolerance_ = {};
        if (is_lenient) tolerance_ = {obstacle, editor_.target().obstacles(op)};
        return remove(op, obstacle);
      });
    };
    if (meter_) meter_->start(op);
    if (!search(wanted, false) && !search(wanted, true)) return;
    if (meter_) charge(rows_[applied_.front()]);
    for (const size_t index : std::exchange(applied_, {})) {
      const Lowering& row = rows_[index];
      if (listener_.trace) listener_.trace(fmt::format("{} lowered {}", row.name, before));
      if (driver_.counts()[index] == 0 && row.kind == Lowering::Kind::approximate)
        listener_.warn(
            fmt::format("the lowering {} is an approximation: {}", row.name, row.summary));
      driver_.fired(index, row, op.ref().graph);
    }
  }

  /// Those of these problems, sorted by graph, that lie in this one and still stand.
  void lower_in(GraphId graph, std::span<const Problem> problems) {
    const auto graph_of = [](const Problem& problem) { return problem.node.graph; };
    for (const auto& [node, obstacle] : std::ranges::equal_range(problems, graph, {}, graph_of)) {
      const Operator op(editor_.module(), node);
      if (has(op, obstacle) || (!op.node().erased && is_lost_result(obstacle)))
        lower(op, {obstacle});
    }
  }

 private:
  struct Tolerance {
    std::optional<Obstacle> removed;
    Obstacles had;

    [[nodiscard]] bool covers(const Obstacle& obstacle) const {
      return removed && obstacle != *removed &&
             (obstacle.severity < removed->severity || contains(had, obstacle));
    }
  };

  [[nodiscard]] bool is_open(Lowering::Kind kind) const {
    using enum Lowering::Kind;
    // Nobody has asked for other values on a default target's account.
    if (kind == approximate) return editor_.target().is_named();
    // No edit may count on a costly one, so it needs a ledger to say what it costs.
    if (kind == ported) return editor_.target().is_named() && ledger_ != nullptr;
    return kind != first && kind != last;
  }

  void charge(const Lowering& row) {
    Cost inlined;  // A decomposition was in the file already.
    meter_->stop(row.kind == Lowering::Kind::early ? inlined : ledger_->costs[row.name]);
  }

  [[nodiscard]] bool has(Operator op, const Obstacle& obstacle) const {
    return !op.node().erased && contains(editor_.target().obstacles(op), obstacle);
  }

  bool remove(Operator op, const Obstacle& obstacle) {
    if (under_way_.size() == deepest_nesting) return false;
    const bool is_usable = has_usable_shapes(editor_, op);
    return std::ranges::any_of(driver_.rows_for(op), [&](size_t row) {
      return dead_ends_ < most_dead_ends &&
             (is_usable || rows_[row].kind != Lowering::Kind::shaped) && apply(row, op, obstacle);
    });
  }

  bool apply(size_t row, Operator op, const Obstacle& obstacle) {
    const std::pair attempt(row, op.code());
    const TensorType type = op.operand(0).type();
    if (std::ranges::count(under_way_, attempt) > 0) return false;
    if (rows_[row].kind == Lowering::Kind::early) return inline_whole(row, op);
    Patch patch(editor_, op, obstacle);
    if (std::string reason; !try_to_build(rows_[row].build, patch, op, &reason)) {
      // A row for all operators has nothing to say of this one.
      if (ledger_ != nullptr && under_way_.empty() && !rows_[row].roots.empty())
        note_reason(op, std::move(reason), *ledger_);
      return false;
    }

    under_way_.push_back(attempt);
    const absl::Cleanup leave = [this] { under_way_.pop_back(); };
    const size_t applied_before = applied_.size();
    applied_.push_back(row);
    // Only a change of shapes may be a step towards another one.
    const auto is_unhelped = [&](const Objection& each) {
      return rows_[row].kind != Lowering::Kind::shaped && each.obstacle == obstacle &&
             each.op.code() == attempt.second && each.op.operand(0).type() == type;
    };
    const auto accepts = [&](const Objections& objections) {
      return std::ranges::none_of(objections, is_unhelped) && settle(op, objections) &&
             !has(op, obstacle);
    };
    if (editor_.apply_if(patch, accepts)) return true;
    applied_.resize(applied_before);
    ++dead_ends_;
    return false;
  }

  /// What an early lowering brings in is the model's own, and is judged in its turn.
  bool inline_whole(size_t row, Operator op) {
    Patch patch(editor_, op, Purpose::required);
    if (!under_way_.empty() || !try_to_build(rows_[row].build, patch, op)) return false;
    editor_.apply(patch);
    editor_.sweep_released();
    applied_.push_back(row);
    return true;
  }

  /// An operator may have several obstacles, and a lowering that knows one may remove them all.
  bool settle(Operator lowered, const Objections& objections) {
    const auto stands = [&](const Objection& each) {
      return !tolerance_.covers(each.obstacle) &&
             !(each.op != lowered && !is_widening_ && may_cancel(each)) &&
             has(each.op, each.obstacle);
    };
    for (auto first = objections.begin(); first != objections.end();) {
      const auto last = std::find_if(first, objections.end(),
                                     [&](const Objection& each) { return each.op != first->op; });
      for (const Objection& each : std::span(first, last)) {
        if (stands(each)) remove(each.op, each.obstacle);
      }
      if (std::any_of(std::exchange(first, last), last, stands)) return false;
    }
    return true;
  }

  Editor& editor_;
  const Listener& listener_;
  Ledger* ledger_;  ///< May be null.
  std::optional<Meter> meter_;
  std::span<const Lowering> rows_ = all_lowerings();
  Driver driver_;

  // Of the search for one operator.
  Tolerance tolerance_;
  bool is_widening_ = false;  ///< Another such CAST would then be no step forward.
  /// Each row with the code of its operator.
  std::vector<std::pair<size_t, OpCode>> under_way_;
  std::vector<size_t> applied_;
  int dead_ends_ = 0;
};

}  // namespace

std::span<const Lowering> all_lowerings() {
  using enum OpCode;
  static const std::vector<Lowering> rows{
#define LOWERING(name, kind, summary, ...) \
  {{#name, summary, {__VA_ARGS__}, name}, Lowering::Kind::kind},
#include "passes/lower/forms.h"
#include "passes/lower/lowerings.def"
#undef LOWERING
  };
  return rows;
}

bool has_usable_shapes(const Editor& editor, Operator op) {
  const auto is_usable = [](Tensor each) {
    return each.shape() && element_count(each.shape()) != 0;
  };
  return op.result() && !op.is(OpCode::CUSTOM) && editor.effects().is_pure(op.ref()) &&
         op.node().callees().empty() && std::ranges::all_of(op.results(), is_usable) &&
         has_ranked_operands(op);
}

bool any_within(Operator op, absl::FunctionRef<bool(Operator)> holds) {
  std::set<GraphId> seen;
  for (std::vector pending{op}; !pending.empty();) {
    const Operator next = pending.back();
    pending.pop_back();
    if (next.node().erased) continue;
    if (holds(next)) return true;
    for (const GraphId graph : next.node().callees()) {
      if (!seen.insert(graph).second) continue;
      for (const NodeId node : op.module()[graph].schedule())
        pending.emplace_back(op.module(), NodeRef{graph, node});
    }
  }
  return false;
}

void note_reason(Operator op, std::string reason, Ledger& ledger) {
  if (!reason.empty() && op.node().inherits_from)
    ledger.reasons[op.node().inherits_from] = std::move(reason);
}

bool needs_lowering(const Module& module, const Target& target, bool only_early) {
  std::bitset<all_codes.size()> is_early;
  for (const Lowering& row : all_lowerings()) {
    if (row.kind != Lowering::Kind::early) continue;
    for (const OpCode root : row.roots) is_early.set(row_of(root));
  }
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if ((!only_early || is_early[row_of(op.code())]) && !target.obstacles(op).empty())
        return true;
    }
  }
  return !only_early && !find_lost_results(module, target).empty();
}

bool lower_within_patch(Editor& editor, const Objections& objections) {
  const Listener silent;
  return Lowerer(editor, false, silent).remove_all(objections);
}

bool ease_within_patch(Editor& editor, const Objections& objections) {
  const Listener silent;
  return Lowerer(editor, false, silent).remove_or_ease_all(objections);
}

std::vector<size_t> lower_all(Editor& editor, bool only_early, Ledger& ledger,
                              const Listener& listener) {
  Lowerer lowerer(editor, only_early, listener, &ledger);
  // Other lowerings move the partitions, so these wait for a call at which nothing else is left.
  const auto lost =
      only_early ? std::vector<Problem>{} : find_lost_results(editor.module(), editor.target());
  editor.inference().for_each_running_graph([&](GraphId graph) {
    for (const NodeId node : editor.module()[graph].schedule())
      editor.inference().worklist().push_for_rewriting({graph, node});
    lowerer.driver().settle([&](Operator op) { lowerer.lower(op, editor.target().obstacles(op)); });
    if (std::ranges::max(lowerer.driver().counts()) == 0) lowerer.lower_in(graph, lost);
  });
  return lowerer.driver().counts();
}

std::vector<size_t> lower_these(Editor& editor, std::span<const Problem> problems,
                                const Listener& listener) {
  Lowerer lowerer(editor, false, listener);
  editor.inference().for_each_running_graph(
      [&](GraphId graph) { lowerer.lower_in(graph, problems); });
  return lowerer.driver().counts();
}

}  // namespace shaper::lower
