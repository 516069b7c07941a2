#include "passes/analysis/integer_bounds.h"

namespace shaper {
namespace {

template <class T>
constexpr Range range_of_type{.min = std::numeric_limits<T>::min(),
                              .max = std::numeric_limits<T>::max()};

Range type_bounds(TensorType type) {
  switch (type) {
    case TensorType::BOOL: return {.min = 0, .max = 1};
    case TensorType::INT8: return range_of_type<int8_t>;
    case TensorType::UINT8: return range_of_type<uint8_t>;
    case TensorType::INT16: return range_of_type<int16_t>;
    case TensorType::INT32: return range_of_type<int32_t>;
    default: return {};
  }
}

Range hull_of(Range a, Range b) {
  return {.min = std::min(a.min, b.min), .max = std::max(a.max, b.max)};
}

/// For a function that is monotonic in each argument. It cannot overflow on INT32.
template <class Function>
Range at_corners(Range a, Range b, Function function) {
  if (!range_of_type<int32_t>.contains(hull_of(a, b))) return {};
  const auto [least, most] = std::minmax({function(a.min, b.min), function(a.min, b.max),
                                          function(a.max, b.min), function(a.max, b.max)});
  return {.min = least, .max = most};
}

Range element_bounds(Tensor tensor) {
  constexpr size_t most_elements_read = size_t{1} << 20;
  Range bounds{.min = Range::highest, .max = Range::lowest};
  if (const Contents& contents = tensor.value().fact.contents) {
    for (const Element& element : *contents) bounds = hull_of(bounds, range(element.dim));
  } else if (tensor.is_plain_constant()) {
    const auto count = static_cast<size_t>(element_count(tensor.shape()).offset());
    if (count > most_elements_read) return {};
    const Bytes data = tensor.data();
    for (size_t i = 0; i < count; ++i) {
      const int64_t number = load_integer(tensor.type(), &data[i * byte_width(tensor.type())]);
      bounds = hull_of(bounds, {.min = number, .max = number});
    }
  }
  return bounds.min <= bounds.max ? bounds : Range{};
}

/// The most elements that lie along the axes that the second operand lists.
int64_t most_along_axes(Operator op) {
  const Shape input = op.operand(0).shape();
  const auto axes = op.operand(1).numbers();
  if (!input || !axes) return Range::highest;
  Dim count = 1;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    const auto number = static_cast<int64_t>(axis);
    if (std::ranges::count(*axes, number) + std::ranges::count(*axes, number - std::ssize(*input)) >
        0)
      count = count * (*input)[axis];
  }
  return range(count).max;
}

}  // namespace

void IntegerBounds::add(Operator op) {
  const Tensor result = op.result();
  if (!result || !is_index_type(result.type()) || result.is_quantized()) return;
  Range bounds = op.activation() == Activation::NONE ? computed(op) : Range{};
  // What does not fit the type wraps around.
  if (!type_bounds(result.type()).contains(bounds)) bounds = type_bounds(result.type());
  const Range inferred = element_bounds(result);
  known_[result.id().index()] = bounds.contains(inferred) ? inferred : bounds;
}

Range IntegerBounds::of(Tensor tensor) {
  if (tensor.is_quantized()) return {};
  if (!is_index_type(tensor.type())) return type_bounds(tensor.type());
  const auto [entry, is_new] = known_.try_emplace(tensor.id().index(), type_bounds(tensor.type()));
  if (is_new) {
    const Range elements = element_bounds(tensor);
    if (entry->second.contains(elements)) entry->second = elements;
  }
  return entry->second;
}

Range IntegerBounds::of_operands(Operator op, size_t first, size_t end) {
  Range bounds = of(op.operand(first));
  for (size_t slot = first + 1; slot < end; ++slot) bounds = hull_of(bounds, of(op.operand(slot)));
  return bounds;
}

Range IntegerBounds::computed(Operator op) {
  using enum OpCode;
  const auto combined = [&](auto function) {
    return at_corners(of(op.operand(0)), of(op.operand(1)), function);
  };
  switch (op.code()) {
    case BROADCAST_TO:
    case CAST:
    case EXPAND_DIMS:
    case GATHER:
    case GATHER_ND:
    case RESHAPE:
    case REVERSE_V2:
    case SLICE:
    case SQUEEZE:
    case STRIDED_SLICE:
    case TILE:
    case TRANSPOSE: return of(op.operand(0));
    case CONCATENATION:
    case PACK: return of_operands(op, 0, op.node().operands.size());
    case SELECT:
    case SELECT_V2: return of_operands(op, 1, 3);
    case RANGE: {
      // The kernel works out the distance between its ends in their own type.
      const Range ends = of_operands(op, 0, 2);
      return range_of_type<int32_t>.contains(at_corners(ends, ends, std::minus{})) ? ends : Range{};
    }
    case FILL: return of(op[Role::fill]);
    case SHAPE: return any_size;
    case ARG_MAX:
    case ARG_MIN:
      return {.min = 0, .max = std::clamp<int64_t>(most_along_axes(op), 1, max_size) - 1};
    case SUM:
    case CUMSUM:
      return at_corners(of(op.operand(0)), {.min = 0, .max = most_along_axes(op)},
                        std::multiplies{});
    case ADD: return combined(std::plus{});
    case SUB: return combined(std::minus{});
    case MUL: return combined(std::multiplies{});
    case MINIMUM:
    case MAXIMUM: {
      const Range a = of(op.operand(0));
      const Range b = of(op.operand(1));
      if (op.is(MINIMUM)) return {.min = std::min(a.min, b.min), .max = std::min(a.max, b.max)};
      return {.min = std::max(a.min, b.min), .max = std::max(a.max, b.max)};
    }
    case FLOOR_MOD: {
      const Range divisor = of(op.operand(1));
      return divisor.min > 0 ? Range{.min = 0, .max = divisor.max - 1} : Range{};
    }
    default: return {};
  }
}

}  // namespace shaper
