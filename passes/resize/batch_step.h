#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/handles.h"
#include "passes/resize/batch_editor.h"
#include "passes/resize/batch_layout.h"

namespace shaper {

/// What following the batch has found so far, and the edits that it will take.
struct BatchPlan {
  int64_t old_batch = 1;
  bool is_symbolic = false;
  /// For each value; nothing for one that is the same for all samples.
  std::vector<std::optional<BatchLayout>> layouts;
  std::vector<std::function<void(BatchEditor&)>> edits;
};

/// One node that reads the batch. Each function refuses unless the samples provably stay apart.
class BatchStep {
 public:
  BatchStep(const Module& module, NodeRef node, BatchPlan& plan)
      : op(module, node), id(node.node), module_(module), plan_(plan) {}

  [[noreturn]] void refuse(std::string_view why) const;
  void require(bool holds, std::string_view why) const {
    if (!holds) refuse(why);
  }

  [[nodiscard]] const Graph& graph() const { return module_[op.ref().graph]; }
  [[nodiscard]] const BatchPlan& plan() const { return plan_; }
  [[nodiscard]] std::optional<BatchLayout> layout(size_t slot) const;
  /// The layout of the one operand that may hold the batch.
  [[nodiscard]] BatchLayout only(size_t slot) const;
  [[nodiscard]] Dims dims(size_t slot) const { return ranked(op.operand(slot)); }
  [[nodiscard]] Dims result_dims() const { return ranked(op.result()); }
  [[nodiscard]] Dims integers(size_t slot) const;
  [[nodiscard]] std::vector<int64_t> numbers(size_t slot) const;
  /// Refuses if the operator works along the batch's axis. `axis` may count from the back.
  void apart_from(BatchLayout batch, int64_t axis, size_t rank) const;

  void edit(std::function<void(BatchEditor&)> change) { plan_.edits.push_back(std::move(change)); }
  /// Scales the element `axis` of an operand that lists sizes.
  void scale(size_t slot, size_t axis);
  /// Has an operand that all samples share repeated for each.
  void repeat(size_t slot, BatchLayout batch);
  /// Sets the layout of all results.
  void give(BatchLayout batch);

  Operator op;
  NodeId id;

 private:
  [[nodiscard]] Dims ranked(Tensor tensor) const;

  const Module& module_;
  BatchPlan& plan_;
};

/// Follows the batch through one node.
void follow_batch(BatchStep& step);

}  // namespace shaper
