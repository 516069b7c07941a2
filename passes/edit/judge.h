#pragma once

// What a target has against a patch. It is asked about the graph as the patch leaves it, and only
// if it finds fault there, about the graph as it was.

#include <vector>

#include "passes/edit/journal.h"
#include "passes/edit/patch.h"

namespace shaper {

/// An obstacle that an operator would have, and that it did not have itself.
struct Objection {
  Operator op;
  Obstacle obstacle;
  /// The old operator that `op` is, or that it was made in the place of.
  NodeId place;
  bool is_made = false;  ///< By the patch, as opposed to a neighbour.
  /// Whether the patch has brought in this kind of operator, as a fusion does.
  bool is_new_kind = false;
  /// Whether the patch has left a neighbour only constants to read, so that it is folded next.
  bool awaits_folding = false;
  /// The operator that the patch replaces and that had the obstacle too, if any.
  NodeId inherited_from{};
};
using Objections = std::vector<Objection>;

/// `gpu lacks this cast`.
std::string to_string(const Obstacle& obstacle);

/// Where an operator did not run, or not on the delegate, another reason for that is no loss.
bool is_no_worse(const Obstacle& now, const Obstacle& before);

/// Whether the purpose lets the objection pass.
bool allows(Purpose purpose, const Target& target, const Objection& objection);

class Judge {
 public:
  /// Looks at what the steps since `mark` have made, and at its neighbours. `places` has the place
  /// of each new node, the first of which is `first_new`.
  Judge(const Journal& journal, size_t mark, const Module& module, const Target& target,
        size_t first_new, std::span<const NodeId> places);

  [[nodiscard]] bool finds_fault() const { return !found_.empty(); }
  /// Once those steps are undone.
  [[nodiscard]] Objections compare();

 private:
  using Nodes = absl::InlinedVector<NodeId, 16>;

  [[nodiscard]] Operator at(NodeId node) const { return {module_, {graph_, node}}; }
  void note(const Journal::Step& step);
  void note_around(NodeId node);
  void note_producer(ValueId value);
  void note_readers(ValueId value);
  void find_heirs();

  const Module& module_;
  const Target& target_;
  GraphId graph_;
  Nodes made_;
  Nodes replaced_;
  Nodes near_;
  Objections found_;
  std::vector<OpCode> codes_;  ///< Of the operator of each of those.
};

}  // namespace shaper
