#pragma once

// A form builds the results of an operator from other operators, and leaves the operator itself
// alone. Each one that it adds is put to the target at once, and if refused is rebuilt by another
// form. Where that leads nowhere, all is taken back. So forms may undo each other without going
// round in circles, and need not know what the target has.

#include <vector>

#include "passes/edit/size_arithmetic.h"

namespace shaper::forms {

class Rebuilder;
using Tensors = std::vector<Tensor>;
using Numbers = std::vector<int64_t>;
/// Gives one tensor for each result, with its elements in order but in any shape; or none if it
/// does not apply. All operands and results of the operator are ranked.
using Form = Tensors (*)(Rebuilder&, Operator);

#define LOWERING(...)
#define FORM(name, ...) Tensors name(Rebuilder& b, Operator op);
#include "passes/lower/lowerings.def"
#undef LOWERING

class Rebuilder {
 public:
  /// Puts what the form makes in the place of `op`. False, with the graph as it was, if it cannot.
  static bool apply(Editor& editor, Operator op, Form form);

  [[nodiscard]] Editor& editor() const { return editor_; }
  /// The target; or under a delegate, the runtime if that refuses the operator too.
  [[nodiscard]] const Target& judge() const { return judge_; }

  // All of these leave the form, by an exception, where the target cannot be satisfied.

  static void require(bool condition);
  static int64_t number(Dim size);

  /// `like` lends the result its type and quantisation.
  Tensor add(OpCode code, const Tensors& operands, Record options = {}, Tensor like = {});
  /// A copy of `op` with other operands and options.
  Tensors copy(Operator op, const Tensors& operands, Record options);
  Tensors copy(Operator op, const Tensors& operands) {
    return copy(op, operands, op.node().options);
  }

  /// INT32 tensors, which are computed where they hold formulas.
  Tensor integers(const Dims& dims, const Dims& values);
  Tensor list(const Dims& values) { return integers({std::ssize(values)}, values); }
  Tensor scalar(TensorType type, int64_t value, Tensor like = {});

  /// This and a CAST to INT64 may stay though refused, as they cancel against the next operator's.
  Tensor reshape(Tensor x, const Dims& dims);
  Tensor cast(Tensor x, TensorType type);
  Tensor slice(Tensor x, size_t axis, Dim start, Dim count);
  Tensor concatenate(const Tensors& pieces, size_t axis);
  Tensor gather(Tensor x, size_t axis, Tensor indices);
  Tensor gather(Tensor x, size_t axis, const Numbers& indices);
  Tensor broadcast(Tensor x, const Dims& dims);

 private:
  Rebuilder(Editor& editor, Target judge) : editor_(editor), judge_(std::move(judge)) {}

  bool replace(Operator op, Form form);
  Tensors attempt(Operator op, Form form);
  Tensors settle(Operator op);
  void take_back(size_t first_node);
  [[nodiscard]] Graph& graph() const { return editor_.module()[editor_.graph_id()]; }

  Editor& editor_;
  Target judge_;
  SizeArithmetic sizes_{editor_};
  /// The forms under way, each with the code of its operator.
  std::vector<std::pair<Form, OpCode>> active_;
  int dead_ends_ = 0;
};

inline Dims dims_of(Tensor tensor) { return tensor.shape().value_or(Dims{}); }
inline size_t rank_of(Tensor tensor) { return dims_of(tensor).size(); }
/// `[before, size, after]` for one axis.
Dims around(const Dims& dims, size_t axis);
/// `dims` behind as many axes of size 1 as make up the rank.
Dims at_rank(const Dims& dims, size_t rank);
/// `count` numbers from `start`, `stride` apart.
Numbers sequence(int64_t count, int64_t start = 0, int64_t stride = 1);

}  // namespace shaper::forms
