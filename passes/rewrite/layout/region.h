#pragma once

// The operators around a TRANSPOSE that could work in the order on its other side.

#include <deque>
#include <map>
#include <unordered_map>

#include "passes/edit/editor.h"
#include "passes/rewrite/layout/move.h"

namespace shaper::layout {

/// A tensor, and all that TRANSPOSEs make of it. It costs one transposition for each order that is
/// read and that its producer does not give.
struct Copies {
  struct Copy {
    Tensor tensor;
    Order order;  ///< Of the original's axes.
  };
  struct Reader {
    Operator op;  ///< Null for the graph's caller.
    size_t slot = 0;
    size_t copy = 0;
  };

  /// The original is the first.
  std::vector<Copy> copies;
  /// Without those TRANSPOSEs.
  std::vector<Reader> readers;

  [[nodiscard]] Tensor original() const { return copies.front().tensor; }
};

/// How many regions each operator has been in, with all that were made in its place. One that has
/// been in too many joins no other, which keeps the time linear.
class Visits {
 public:
  explicit Visits(const Editor& editor) : editor_(editor) {}

  [[nodiscard]] bool are_spent(NodeRef node) { return of(node) == most; }
  void count(NodeRef node) { ++of(node); }
  void spend(NodeRef node) { of(node) = most; }

 private:
  static constexpr uint8_t most = 16;

  uint8_t& of(NodeRef node) { return counts_[editor_.origin(node)]; }

  const Editor& editor_;
  NodeMarks<uint8_t> counts_;
};

class Region {
 public:
  /// Where a tensor is among `tensors()`.
  struct Place {
    size_t tensor = 0;
    size_t copy = 0;
  };

  /// Gives `start` this order, and follows what that means for its neighbours as far as they can
  /// move.
  Region(const Patch& patch, Tensor start, const Order& order, Visits& visits);

  [[nodiscard]] const std::vector<Move>& moves() const { return moves_; }
  /// The index among the moves.
  [[nodiscard]] std::optional<size_t> move_of(Operator op) const;
  /// All that the moves read and write, but for constants.
  [[nodiscard]] const std::vector<Copies>& tensors() const { return tensors_; }
  [[nodiscard]] std::optional<Place> place_of(Tensor tensor) const;

 private:
  struct Arrival {
    Operator op;
    Port port;
    Order order;
  };

  void spread(Tensor tensor, const Order& order);
  void admit(const Arrival& arrival);
  bool can_read(Tensor operand, const Order& order);
  bool gather_copies(Tensor tensor);
  [[nodiscard]] Operator node(NodeId id) const {
    return {patch_.module(), {patch_.graph_id(), id}};
  }

  const Patch& patch_;
  Visits& visits_;
  std::deque<Arrival> arrivals_;
  /// A reshape cannot tell where axes of size 1 belong, so the other operators decide first.
  std::deque<Arrival> arrivals_at_reshapes_;
  std::vector<Move> moves_;
  std::unordered_map<size_t, size_t> move_indices_;
  std::vector<Copies> tensors_;
  std::map<ValueId, Place> places_;
};

}  // namespace shaper::layout
