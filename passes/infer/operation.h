#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/module.h"
#include "passes/infer/shapes/needs.h"
#include "passes/infer/values/view.h"

namespace shaper {

class Rule;

using Facts = std::vector<Fact>;

/// What a node passes to a subgraph, over all the times that it calls it.
struct Call {
  GraphId graph;
  Facts arguments;
  bool may_run = true;

  /// Joins another call of the same graph. One that never runs counts only while none does.
  void absorb(const Call& other);
};

/// What visiting a node finds besides its results.
struct Notes {
  std::vector<Condition> needs;
  std::vector<std::string> warnings;
  std::vector<Call> calls;
  /// Options that agree with the operands, where the node's own do not.
  Record corrected_options;
  /// Whether the results are the stored ones, for want of a rule.
  bool from_file = false;

  [[nodiscard]] bool empty() const {
    return needs.empty() && warnings.empty() && calls.empty() && !corrected_options && !from_file;
  }
};

/// Runs a rule for its elements alone, however many there are. See passes/evaluate/evaluator.h.
class Evaluation {
 public:
  virtual ~Evaluation() = default;

  /// The type that the rule is to compute a tensor's elements in.
  [[nodiscard]] virtual TensorType type_of(const Value& value) const = 0;
  [[nodiscard]] virtual View operand(size_t slot) const = 0;
  virtual void result(size_t index, const std::function<Element(const Index&)>& at) = 0;
};

/// What a rule writes.
struct OperationState {
  explicit OperationState(Notes& found) : notes(found) {}

  absl::InlinedVector<Fact, 1> results;
  Dims most_sizes;
  Needs needs;
  Notes& notes;
};

/// A node as its rule sees it: operands by slot, and results to fill in. A result that the rule
/// leaves alone is unranked, and a size that it leaves unknown becomes a symbol.
class Operation {
 public:
  /// `evaluation` is null in inference, which follows only the elements of small tensors.
  Operation(Rule& rule, NodeRef ref, Evaluation* evaluation, OperationState& state);

  [[nodiscard]] Rule& rule() const { return rule_; }
  [[nodiscard]] NodeRef ref() const { return ref_; }
  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] OpCode code() const { return node_.code; }
  [[nodiscard]] size_t operand_count() const { return operands_.size(); }
  [[nodiscard]] size_t result_count() const { return state_.results.size(); }
  void expect_results(size_t count) const;

  // Operands. Asking for one that is omitted is a contradiction.

  [[nodiscard, gnu::always_inline]] bool has(size_t slot) const {
    return slot < operands_.size() && operands_[slot];
  }
  [[nodiscard, gnu::always_inline]] const Value& operand(size_t slot) const {
    if (!has(slot)) fail_for_missing(slot);
    return values_[operands_[slot].index()];
  }
  [[nodiscard, gnu::always_inline]] TensorType type(size_t slot) const {
    return evaluation_ == nullptr ? operand(slot).fact.type : evaluation_->type_of(operand(slot));
  }
  [[nodiscard, gnu::always_inline]] const Shape& shape(size_t slot) const {
    return operand(slot).fact.shape;
  }
  /// The sizes of an operand that must have this rank; unknown ones if it is unranked.
  [[nodiscard]] Dims dims(size_t slot, size_t rank) const;
  template <size_t rank>
  [[nodiscard]] std::array<Dim, rank> dims(size_t slot) const {
    std::array<Dim, rank> sizes;
    if (const Shape& known = shape(slot); known && known->size() == rank) {
      std::copy_n(known->data(), rank, sizes.begin());
    } else {
      std::ranges::copy(dims(slot, rank), sizes.begin());
    }
    return sizes;
  }
  /// One size; the axis may count from the back.
  [[nodiscard]] Dim dim(size_t slot, int64_t axis) const;

  /// The elements of an integer operand, known or not; nothing if even their count is not.
  [[nodiscard]] std::optional<Dims> integers(size_t slot) const;
  /// Likewise, where there must be `count` of them.
  Dims integers(size_t slot, size_t count);
  Dim integer(size_t slot) { return integers(slot, 1)[0]; }
  /// Only if all of them are numbers.
  [[nodiscard]] std::optional<std::vector<int64_t>> numbers(size_t slot) const;

  /// Whether floats may be rounded otherwise than the runtime does. Never in inference, where a
  /// size may follow from them.
  [[nodiscard]] bool may_round() const { return evaluation_ != nullptr; }
  /// A quick test that is true wherever `view` would give something.
  [[nodiscard]] bool may_know(size_t slot) const {
    const Value& value = operand(slot);
    return evaluation_ != nullptr || value.fact.contents || !value.is_computed();
  }
  [[nodiscard]] View view(size_t slot) const;
  /// The facts of the operands from `first` on, with the contents of small constants.
  [[nodiscard]] Facts arguments(size_t first = 0) const;

  // Results.

  void result(const Shape& shape, TensorType type) { result(0, shape, type); }
  void result(size_t index, const Shape& shape, TensorType type);
  void results(Facts facts);
  /// Bounds the sizes that the rule leaves unknown in the first result.
  void at_most_sizes(Dims most) { state_.most_sizes = std::move(most); }
  /// Computes a result's elements, if it is small and static. Call it after `result`.
  void elements(const std::function<Element(const Index&)>& at, size_t index = 0);
  /// Gives the first result an operand's elements, in the same order.
  void same_elements(size_t slot);

  [[nodiscard]] const StoredShape& stored_shape(size_t index = 0) const;
  /// The result's stored type, for where it is the file's choice.
  [[nodiscard]] TensorType stored_type(TensorType otherwise, size_t index = 0) const;
  /// The type of arithmetic on an operand: its own, unless quantisation leaves that to the file.
  [[nodiscard]] TensorType computed_type(size_t slot, size_t index = 0) const;
  [[nodiscard]] bool operands_are_as_stored() const;
  /// For results that only the file knows: the stored shapes, while the operands have theirs.
  void results_from_file();

  /// The parts of the model disagree, but it can run. Under `strict` this is a contradiction.
  void disagreement(std::string message);
  Notes& notes() { return state_.notes; }

  // Needs.

  // NOLINTNEXTLINE(*-explicit-*): shape functions take an operation as their Needs.
  operator Needs&() { return state_.needs; }
  void require(const Condition& condition, std::string_view why) {
    state_.needs.require(condition, why);
  }
  Dim same(Dim a, Dim b, std::string_view why) { return state_.needs.same(a, b, why); }

 private:
  [[noreturn]] void fail_for_missing(size_t slot) const;
  [[nodiscard]] const Value* result_value(size_t index) const {
    return index < result_count() && node_.results[index] ? &graph_[node_.results[index]] : nullptr;
  }
  [[nodiscard]] bool tracks_elements(size_t index) const;
  [[nodiscard]] std::string_view name(size_t slot) const { return info(code()).operand_name(slot); }

  Rule& rule_;
  const Module& module_;
  NodeRef ref_;
  const Graph& graph_;
  const Node& node_;
  /// The graph does not change while a rule runs.
  const Value* values_;
  std::span<const ValueId> operands_;
  Evaluation* evaluation_;
  OperationState& state_;
};

/// An Operation with the operand names and the options of a row or family of the operator table.
template <class Row>
class Op : public Operation, public Row {
 public:
  explicit Op(const Operation& operation) : Operation(operation) {}
  [[nodiscard]] const auto& options() const {
    return node().options.template as<typename Row::Options>();
  }
};

}  // namespace shaper
