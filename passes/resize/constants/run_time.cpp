#include "passes/resize/constants/run_time.h"

#include "passes/evaluate/real_encoding.h"

namespace shaper::resize::tables {
namespace {

Dims dims_of_counts(const Counts& counts) {
  Dims dims;
  for (const size_t count : counts) dims.push_back(static_cast<int64_t>(count));
  return dims;
}

/// Computes in INT32 for tables of integers and BOOL, and in FLOAT32 for all others.
class TableArithmetic {
 public:
  TableArithmetic(Patch& patch, Tensor table, const Dims& sizes)
      : patch_(patch), table_(table), sizes_(sizes) {
    const bool is_integer = precision_of(table).is_exact();
    working_ = is_integer ? patch.integers({}, {0}) : patch_.floats({}, std::array{0.0F});
  }

  Tensor make(const Recipe& recipe, const Dims& dims) {
    // A fill needs no arithmetic, and so no other type.
    if (recipe.pieces.empty() && recipe.fit.expression.kind == Expression::Kind::numbers)
      working_ = table_;
    return patch_.reshape(encoded(compute(recipe)), dims);
  }

 private:
  Tensor cast(Tensor tensor, Tensor like) {
    if (tensor.type() == like.type()) return tensor;
    const Record options = patch_.make(schema::CreateCastOptions, tensor.type(), like.type());
    return patch_.op(OpCode::CAST, {tensor}, options, like);
  }

  Tensor encoded(Tensor tensor) {
    if (tensor.type() == table_.type() || !table_.is_quantized()) return cast(tensor, table_);
    return patch_.op(OpCode::QUANTIZE, {tensor}, {}, table_);
  }

  Tensor compute(const Recipe& recipe) {
    Dims dims = new_dims(recipe.block.axes, sizes_);
    if (recipe.pieces.empty()) {
      indices_.assign(dims.size(), {});
      const Tensor values = compute(recipe.fit.expression, dims);
      if (values.shape() == dims) return values;
      return patch_.op(OpCode::BROADCAST_TO, {values, patch_.list(dims)}, {}, values);
    }
    const size_t axis = recipe.joined_axis;
    Tensors pieces;
    for (size_t i = 0; i < recipe.pieces.size(); ++i) {
      dims[axis] = sizes_[recipe.block.axes[axis].parts[i].size];
      pieces.push_back(patch_.reshape(compute(recipe.pieces[i]), dims));
    }
    return patch_.concatenate(pieces, axis);
  }

  Tensor compute(const Expression& expression, const Dims& dims) {
    Tensors in;
    in.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands) in.push_back(compute(operand, dims));
    switch (expression.kind) {
      case Expression::Kind::numbers: return numbers(expression);
      case Expression::Kind::index: return index(expression.axis, dims);
      case Expression::Kind::size: return cast(scalar(dims[expression.axis]), working_);
      case Expression::Kind::add: return patch_.op(OpCode::ADD, in);
      case Expression::Kind::multiply: return patch_.op(OpCode::MUL, in);
      case Expression::Kind::divide: return patch_.op(OpCode::DIV, in);
      case Expression::Kind::maximum: return patch_.op(OpCode::MAXIMUM, in);
      case Expression::Kind::cosine: return patch_.op(OpCode::COS, in);
      case Expression::Kind::choice: break;
    }
    const Tensor condition = patch_.op(OpCode::GREATER_EQUAL, {in[0], in[1]});
    return patch_.op(OpCode::SELECT_V2, {condition, in[2], in[3]});
  }

  Tensor scalar(Dim value) { return patch_.integers({}, {value}); }

  Tensor numbers(const Expression& expression) {
    return patch_.numbers(working_, dims_of_counts(expression.counts), expression.values);
  }

  Tensor index(size_t axis, const Dims& dims) {
    if (indices_[axis]) return indices_[axis];
    Dims shape(dims.size(), 1);
    shape[axis] = dims[axis];
    const Tensor range = patch_.op(OpCode::RANGE, {scalar(0), scalar(dims[axis]), scalar(1)});
    return indices_[axis] = patch_.reshape(cast(range, working_), shape);
  }

  Patch& patch_;
  Tensor table_;
  const Dims& sizes_;
  /// It has the encoding to compute in.
  Tensor working_;
  Tensors indices_;
};

/// Nothing checks at run time that the values stay within a narrow type.
void require_room_at_any_size(Tensor table, const Fit& fit) {
  const bool is_narrow =
      table.is_quantized() || (integer_range(table.type()) && !is_index_type(table.type()));
  if (!is_narrow || fit.pattern == Pattern::fill || fit.pattern == Pattern::mask) return;
  const auto encoding = kernels::RealEncoding::of(table);
  if (fit.pattern == Pattern::sinusoid && encoding->holds(0, fit.amplitude) &&
      encoding->holds(0, -fit.amplitude))
    return;
  fail("could leave the range of its {} at a dynamic size",
       table.is_quantized() ? "quantisation" : "type");
}

}  // namespace

Tensor compute_at_run_time(Patch& patch, Tensor table, const Recipe& recipe, const Dims& sizes,
                           const Dims& dims) {
  if (!table.is_uniformly_encoded())
    fail("is quantised per channel, so it cannot be computed at run time");
  for (const Recipe* leaf : recipe.leaves()) require_room_at_any_size(table, leaf->fit);
  return TableArithmetic(patch, table, sizes).make(recipe, dims);
}

}  // namespace shaper::resize::tables
