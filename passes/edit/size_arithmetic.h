#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "passes/edit/editor.h"

namespace shaper {

/// Makes tensors that hold sizes in one graph: constants for numbers, and for formulas the SHAPE
/// and arithmetic that work them out at run time.
class SizeArithmetic {
 public:
  explicit SizeArithmetic(Editor& editor) : editor_(editor) {}

  /// Notes that an axis of a tensor has this size. Formulas are made from the first such tensor,
  /// which must come before the nodes that they are made for.
  void offer(Tensor tensor, size_t axis, Dim size);
  void offer(Tensor tensor, const Dims& sizes);

  /// A tensor of integers in the static shape `dims`. Throws a Fault for a formula that nothing
  /// on offer gives.
  Tensor integers(const Dims& dims, const Dims& values, TensorType type = TensorType::INT32);
  Tensor list(const Dims& values) { return integers({std::ssize(values)}, values); }
  /// `old`, which may be computed, but for each of `values` that is not unknown.
  Tensor patched(Tensor old, const Dims& values);
  /// `old` with more entries before its first, along axis 0.
  Tensor prefixed(Tensor old, const Dims& values);

  /// A RESHAPE's target, which has a -1 in place of a lone formula.
  Tensor target(Dims sizes);
  Tensor reshape(Tensor input, const Dims& sizes);
  /// Whether what is on offer is enough for a target of these sizes.
  [[nodiscard]] bool can_target(const Dims& sizes) const;

 private:
  struct Source {
    Tensor tensor;
    size_t axis = 0;
    Dim size;
  };

  /// These give INT32 vectors of one element.
  Tensor single(Dim value);
  Tensor compute(Dim value);
  Tensor compute(const Atom& atom);
  Tensor read(const Source& source);
  Tensor combine(OpCode code, Tensor left, Tensor right);
  Tensor with_type(Tensor tensor, TensorType type);

  Editor& editor_;
  std::unordered_map<const Formula*, Source> sources_;
  /// Sizes that are a multiple of a symbol, plus a number.
  std::unordered_map<const Symbol*, Source> multiples_;
  std::map<std::pair<const Formula*, int64_t>, Tensor> made_;
};

}  // namespace shaper
