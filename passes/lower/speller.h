#pragma once

#include <vector>

#include "passes/edit/editor.h"

namespace shaper {

/// Writes the formula that takes the place of one operator: `s.finish(s(MUL, {x, s.number(2)}))`.
/// The braces fix the order in which operands are made.
class Speller {
 public:
  Speller(Editor& editor, Operator op) : editor_(editor), op_(op) {}

  /// Whom the formula is for: the runtime if that refuses the operator, and otherwise the delegate.
  [[nodiscard]] Target target() const;
  [[nodiscard]] bool has(const std::vector<OpCode>& codes,
                         TensorType type = TensorType::FLOAT32) const;
  /// Whether the target has no kernel for the operator and its type, as opposed to a limit on it.
  [[nodiscard]] bool lacks_kernel() const;

  /// Another form of the operator. What is not given stays as it is.
  struct Form {
    std::optional<Record> options{};
    std::vector<Tensor> operands{};
    std::vector<std::pair<Tensor, Dims>> shapes{};
    std::optional<TensorType> result_type{};
  };
  [[nodiscard]] std::optional<Obstacle> obstacle_in(const Form& form) const;
  /// Whether the target's objection would go, or give way to another one, in this form.
  [[nodiscard]] bool is_helped_by(const Form& form) const;

  Tensor operator()(OpCode code, const std::vector<Tensor>& operands, Record options = {}) {
    return editor_.add(code, operands, options);
  }
  /// A scalar of FLOAT32, INT32 or INT64.
  Tensor number(float value, TensorType type = TensorType::FLOAT32);
  Tensor cast(Tensor input, TensorType type);
  /// The extras of a tensor with this quantisation, along its first axis.
  Record encoding(const std::vector<float>& scales, const std::vector<int64_t>& zero_points);
  /// Keeps the rank.
  Tensor reduce(OpCode code, Tensor input, const std::vector<int64_t>& axes);
  /// `count` places along one axis of a ranked tensor, and all of the other axes.
  Tensor slice(Tensor input, size_t axis, int64_t first, int64_t count);
  Tensor join(const std::vector<Tensor>& parts, size_t axis);
  /// Sizes that are formulas are read from those of `input`.
  Tensor reshape(Tensor input, const Dims& sizes);
  [[nodiscard]] bool can_reshape(Tensor input, const Dims& sizes) const;

  /// Makes the operator that gives `last`, which must be new, give the old results. Returns true.
  bool finish(Tensor last);

 private:
  Editor& editor_;
  Operator op_;
};

// FLOAT32 operators by their definitions. Rewrites do this on request too.

void spell_out_hard_swish(Editor& editor, Operator op);
void spell_out_softmax(Editor& editor, Operator op);

}  // namespace shaper
