// The operators that many patches need.

#include <algorithm>

#include "passes/edit/patch.h"
#include "passes/edit/reshape_target.h"

namespace shaper {
namespace {

using enum OpCode;

/// How many views in a row a new RESHAPE looks through.
constexpr int most_views_skipped = 8;

bool keeps_every_value(TensorType from, TensorType to) {
  const auto narrow = integer_range(from);
  const auto wide = integer_range(to);
  if (narrow && to == TensorType::FLOAT32) return byte_width(from) <= 2;
  return narrow && wide && wide->contains(*narrow);
}

}  // namespace

Tensor Patch::reshape_by(Tensor x, Tensor target) {
  return op(RESHAPE, {x, target}, reshape_options(target), x);
}

Tensor Patch::reshape(Tensor x, const Dims& dims) {
  for (int views = 0; x.shape() != dims && views < most_views_skipped; ++views) {
    const Operator view = x.producer();
    if (!view.has(Trait::view) || !same_encoding(view.operand(0), x)) break;
    x = view.operand(0);
  }
  if (x.shape() == dims) return x;
  require(x.is_uniformly_encoded(), "it is quantised along an axis, which would move");
  if (x.is_plain_constant() && is_static(dims)) return view(x, dims);
  const auto target = portable_target(dims);
  return reshape_by(x, target ? int32s(*target) : list(dims));
}

Tensor Patch::alias(Tensor x) {
  const auto sizes = constant_target(x.shape(), x.shape());
  return reshape_by(x, sizes ? int32s(*sizes) : shape_of(x));
}

Tensor Patch::transpose(Tensor x, std::span<const size_t> permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Order order(permutation.begin(), permutation.end());
  return can_transpose(x, order) ? transposed(x, order) : transpose_by(x, order);
}

Tensor Patch::transpose_by(Tensor x, std::span<const size_t> permutation) {
  return op(TRANSPOSE, {x, int32s(Numbers(permutation.begin(), permutation.end()))}, {}, x);
}

Tensor Patch::expand_dims(Tensor x, size_t axis) {
  return op(EXPAND_DIMS, {x, int32s({}, std::array{static_cast<int64_t>(axis)})}, {}, x);
}

Tensor Patch::shape_of(Tensor x) {
  return op(SHAPE, {x}, make(schema::CreateShapeOptions, TensorType::INT32));
}

Tensor Patch::cast(Tensor x, TensorType type) {
  if (x.type() == type) return x;
  require(!x.is_quantized());
  const Tensor source = x.producer(CAST)[Role::input];
  if (source && !source.is_quantized() && keeps_every_value(source.type(), x.type()) &&
      (source.type() == type || x.type() == TensorType::INT64))
    return cast(source, type);
  return op(CAST, {x}, make(schema::CreateCastOptions, x.type(), type), type);
}

Tensor Patch::slice(Tensor x, size_t axis, Dim start, Dim count) {
  Dims sizes = x.dims();
  if (start == 0 && count == sizes[axis]) return x;
  const bool takes_rest = !count.is_number() && start + count == sizes[axis];
  std::ranges::replace_if(sizes, [](Dim size) { return !size.is_number(); }, -1);
  sizes[axis] = takes_rest ? -1 : count;
  Dims begin(sizes.size(), 0);
  begin[axis] = start;
  return op(SLICE, {x, list(begin), list(sizes)}, {}, x);
}

Tensor Patch::concatenate(const Tensors& pieces, size_t axis) {
  if (pieces.size() == 1) return pieces[0];
  return op(CONCATENATION, pieces,
            make(schema::CreateConcatenationOptions, static_cast<int32_t>(axis), Activation::NONE),
            pieces[0]);
}

Tensor Patch::gather(Tensor x, size_t axis, Tensor indices) {
  return op(GATHER, {x, indices}, make(schema::CreateGatherOptions, static_cast<int32_t>(axis), 0),
            x);
}

Tensor Patch::decoded(Tensor constant, Tensor like) {
  const Tensor result = add(Value{.name = like.value().name, .stored_type = like.type()});
  add(Node{.code = DEQUANTIZE, .operands = {constant.id()}, .results = {result.id()}});
  return result;
}

Tensor Patch::broadcast(Tensor x, const Dims& dims) {
  if (at_rank(x.dims(), dims.size()) == dims) return reshape(x, dims);
  return op(BROADCAST_TO, {x, list(dims)}, {}, x);
}

Tensor Patch::reduce(OpCode code, Tensor x, const Numbers& axes) {
  return op(code, {x, int32s(axes)}, make(schema::CreateReducerOptions, true));
}

}  // namespace shaper
