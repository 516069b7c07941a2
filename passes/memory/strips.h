#pragma once

// Computing the layers that need most memory in strips.

#include <map>
#include <optional>

#include "passes/edit/editor.h"
#include "passes/memory/strip_program.h"

namespace shaper::memory {

/// Strips are not cut for a peak that more operators than this exceed.
inline constexpr size_t most_operators_over_budget = 1000;

struct StripPlan {
  struct Cut {
    Stack stack;
    int64_t strips = 0;

    friend bool operator==(const Cut&, const Cut&) = default;
  };

  std::vector<Cut> cuts;  ///< The last in the schedule comes first.
  uint64_t peak = 0;      ///< Gaps in a placement may add to it.
  uint64_t added_tail = 0;

  /// False if the target objects to all of it.
  bool write(Editor& editor) const;
};

/// Chooses the stacks to cut, as a shortest path along the schedule: each step is an operator that
/// fits as it is, or a stack that fits in strips. It outlasts the editor, and it and its plans hold
/// whenever the module is as it was at the start.
class StripSearch {
 public:
  /// What a plan has least of.
  enum class Goal : uint8_t { peak, work, tail };

  StripSearch(const Editor& editor, Flavor flavor);

  [[nodiscard]] uint64_t uncut_peak() const { return uncut_peak_; }
  /// Whether some plan was ruled out by `most_operators_over_budget`.
  [[nodiscard]] bool is_at_limit(uint64_t peak) const { return floor_ > 0 && peak <= floor_; }

  /// The best that is found with a peak of at most `aim`.
  std::optional<StripPlan> find(Goal goal, uint64_t aim);

 private:
  static constexpr size_t stacked_axes = 4;

  struct Measure {
    uint64_t peak = 0;
    double work = 0;
    uint64_t tail = 0;
  };
  /// The last step of the best path that is known for some first operators.
  struct Choice {
    double cost = 0;  ///< Of the whole path.
    size_t begin = 0;
    size_t axis = 0;
    int64_t strips = 0;  ///< 0 for an operator that stays.
    Measure measure{};
  };

  [[nodiscard]] const Graph& graph() const { return module_[GraphId(0)]; }
  [[nodiscard]] Operator at(size_t position) const;
  void find_usage();
  void find_layers(const Editor& editor);
  [[nodiscard]] std::optional<Stack> stack_of(size_t begin, size_t end, size_t axis) const;
  void step_from(size_t begin, const std::vector<ValueId>& alive);
  void try_stack(Choice choice, size_t end, const Stack& stack, uint64_t passing);
  std::optional<Measure> measure(const Choice& choice, size_t end, const Stack& stack);
  void offer(Choice choice, size_t end);
  [[nodiscard]] StripPlan best_plan() const;

  const Module& module_;
  Flavor flavor_;
  size_t count_;
  std::vector<ValueId> roots_;
  /// By tensor, as positions: when it is last read, and when any of its views is.
  std::vector<size_t> last_reads_;
  std::vector<size_t> buffer_ends_;
  /// These two are by position.
  std::vector<uint64_t> usage_;
  std::vector<std::array<std::optional<StackedLayer>, stacked_axes>> layers_;
  uint64_t uncut_peak_ = 0;
  uint64_t floor_ = 0;  ///< No lower peak is tried.
  /// By a stack's first and last position, its axis and its number of strips.
  std::map<std::tuple<size_t, size_t, size_t, int64_t>, Measure> measures_;

  Goal goal_ = Goal::peak;
  uint64_t aim_ = 0;
  std::vector<Choice> best_;  ///< For each number of operators.
  size_t effort_left_ = 0;
};

}  // namespace shaper::memory
