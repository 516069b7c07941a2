#include "passes/resize/constants/making.h"

#include "passes/evaluate/real_encoding.h"

namespace shaper::resize::tables {
namespace {

using Kind = Expression::Kind;

/// Computes in INT32 for tables of integers and BOOL that need no fractions, and else in FLOAT32.
class TableArithmetic {
 public:
  /// With `rows`, a vector, it computes just those along the first axis.
  TableArithmetic(Patch& patch, Tensor table, std::string_view reading, const Dims& sizes,
                  Tensor rows = {})
      : patch_(patch), table_(table), reading_(reading), sizes_(sizes), rows_(rows) {}

  Tensor make(const Recipe& recipe, const Dims& dims) {
    const bool is_integer =
        precision_of(table_).is_exact() && std::ranges::none_of(recipe.leaves(), [&](auto* leaf) {
          return leaf->fit(reading_).expression.contains(Kind::floor);
        });
    working_ = is_integer ? scalar(0) : patch_.scalar(0.0F);
    // A fill needs no arithmetic, and so no other type.
    if (recipe.pieces.empty() && recipe.fit(reading_).expression.kind == Kind::numbers)
      working_ = table_;
    return patch_.reshape(encoded(compute(recipe)), dims);
  }

 private:
  Tensor as_working(Tensor tensor) { return patch_.cast(tensor, working_.type()); }

  Tensor encoded(Tensor tensor) {
    if (tensor.type() == table_.type() || !table_.is_quantized())
      return patch_.cast(tensor, table_.type());
    return patch_.op(OpCode::QUANTIZE, {tensor}, {}, table_);
  }

  Tensor compute(const Recipe& recipe) {
    Dims dims = new_dims(recipe.block.axes, sizes_);
    if (recipe.pieces.empty()) {
      computed_.clear();
      const Tensor values = computed(recipe.fit(reading_).expression, dims);
      if (rows_) dims[0] = rows_.dims()[0];
      if (element_count(values.shape()) == product(dims)) return patch_.reshape(values, dims);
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

  /// Equal parts are computed once.
  Tensor computed(const Expression& expression, const Dims& dims) {
    for (const auto& [earlier, tensor] : computed_) {
      if (*earlier == expression) return tensor;
    }
    const Tensor tensor = compute(expression, dims);
    return computed_.emplace_back(&expression, tensor).second;
  }

  Tensor compute(const Expression& expression, const Dims& dims) {
    Tensors in;
    in.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands) in.push_back(computed(operand, dims));
    switch (expression.kind) {
      case Kind::numbers: return numbers(expression);
      case Kind::index: return index(expression.axis, dims);
      case Kind::size: return as_working(scalar(dims[expression.axis]));
      case Kind::formula: return as_working(scalar(expression.formula));
      case Kind::add: return patch_.op(OpCode::ADD, in);
      case Kind::multiply: return patch_.op(OpCode::MUL, in);
      case Kind::divide: return patch_.op(OpCode::DIV, in);
      case Kind::maximum: return patch_.op(OpCode::MAXIMUM, in);
      case Kind::minimum: return patch_.op(OpCode::MINIMUM, in);
      case Kind::floor: return patch_.op(OpCode::FLOOR, in);
      case Kind::root: return patch_.op(OpCode::SQRT, in);
      case Kind::logarithm: return patch_.op(OpCode::LOG, in);
      case Kind::cosine: return patch_.op(OpCode::COS, in);
      case Kind::single: return in[0];
      case Kind::lookup: return look_up(*expression.table, in[0]);
      case Kind::choice: break;
    }
    const Tensor condition = patch_.op(OpCode::GREATER_EQUAL, {in[0], in[1]});
    return patch_.op(OpCode::SELECT_V2, {condition, in[2], in[3]});
  }

  Tensor look_up(const std::vector<double>& table, Tensor places) {
    constexpr size_t most_in_float = size_t{1} << 24U;
    if (table.size() > most_in_float) fail("is too large to be read again at run time");
    Tensor& stored = tables_[&table];
    if (!stored) stored = patch_.numbers(working_, {std::ssize(table)}, table);
    return patch_.gather(stored, 0, patch_.cast(places, TensorType::INT32));
  }

  Tensor scalar(Dim value) { return patch_.integers({}, {value}); }

  Tensor numbers(const Expression& expression) {
    return patch_.numbers(working_, dims_of_counts(expression.counts), expression.values);
  }

  Tensor index(size_t axis, const Dims& dims) {
    Dims shape(dims.size(), 1);
    const bool is_picked = rows_ && axis == 0;
    shape[axis] = is_picked ? rows_.dims()[0] : dims[axis];
    const Tensor range =
        is_picked ? rows_ : patch_.op(OpCode::RANGE, {scalar(0), scalar(dims[axis]), scalar(1)});
    return patch_.reshape(as_working(range), shape);
  }

  Patch& patch_;
  Tensor table_;
  std::string_view reading_;
  const Dims& sizes_;
  Tensor rows_;
  /// It has the encoding to compute in.
  Tensor working_;
  std::vector<std::pair<const Expression*, Tensor>> computed_;
  std::map<const std::vector<double>*, Tensor> tables_;
};

/// Nothing checks at run time that the values stay within a narrow type.
void require_room_at_any_size(Tensor table, const Fit& fit) {
  const bool is_narrow =
      table.is_quantized() || (integer_range(table.type()) && !is_index_type(table.type()));
  constexpr std::array with_old_values{Pattern::fill, Pattern::mask, Pattern::distances,
                                       Pattern::borders};
  if (!is_narrow || std::ranges::count(with_old_values, fit.pattern) > 0) return;
  const auto encoding = kernels::RealEncoding::of(table);
  if (fit.pattern == Pattern::sinusoid && encoding->holds(0, fit.amplitude) &&
      encoding->holds(0, -fit.amplitude))
    return;
  fail("could leave the range of its {} at a dynamic size",
       table.is_quantized() ? "quantisation" : "type");
}

void require_computable(Tensor table, const Recipe& recipe, std::string_view reading) {
  if (!table.is_uniformly_encoded())
    fail("is quantised per channel, so it cannot be computed at run time");
  for (const Recipe* leaf : recipe.leaves()) require_room_at_any_size(table, leaf->fit(reading));
}

}  // namespace

Tensor make_table(Patch& patch, Tensor like, const Recipe& recipe, std::string_view reading,
                  const Dims& sizes, const Dims& dims) {
  const auto leaves = recipe.leaves();
  const bool are_known = is_static(sizes) && std::ranges::none_of(leaves, [&](const Recipe* leaf) {
                           return leaf->fit(reading).expression.contains(Kind::formula);
                         });
  double count = 1;
  for (const Dim size : dims) count *= static_cast<double>(size.offset());
  const auto width = static_cast<double>(std::max(byte_width(like.type()), sizeof(float)));
  if (are_known && patch.budget().spend(count * width, count))
    return patch.numbers(like, dims, recipe.evaluate(reading, sizes));
  require_computable(like, recipe, reading);
  return TableArithmetic(patch, like, reading, sizes).make(recipe, dims);
}

Tensor make_rows(Patch& patch, Tensor like, const Recipe& recipe, std::string_view reading,
                 const Dims& sizes, const Dims& dims, Tensor positions) {
  require_computable(like, recipe, reading);
  const Dims count{element_count(positions.shape())};
  return TableArithmetic(patch, like, reading, sizes, patch.reshape(positions, count))
      .make(recipe, count + part(dims, 1));
}

void plan_table(Plan& plan, Operator op, size_t slot, Expression elements, const Dims& dims) {
  Recipe recipe{.fits = {{.pattern = Pattern::sizes, .expression = std::move(elements)}}};
  for (size_t axis = 0; axis < dims.size(); ++axis) recipe.block.axes.push_back({.size = axis});
  plan.revise(op).operands[slot] = [=, recipe = std::move(recipe)](Patch& patch) {
    try {
      return make_table(patch, op.operand(slot), recipe, "", dims, dims);
    } catch (const Fault& fault) {
      refuse(op, "{} {}", describe_constant(op, op.operand(slot)), fault.what());
    }
  };
}

}  // namespace shaper::resize::tables
