#include "passes/rewrite/speed/portions.h"

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/inner_loops.h"
#include "passes/edit/editor.h"
#include "passes/evaluate/known_tensor.h"
#include "passes/lower/cuts.h"

namespace shaper::rewrite {
namespace {

/// So many elements of a shared constant may be stored again, as a row of a mask is.
constexpr double few_elements = 1024;

/// The axis that a portion lies within, as `[outer, size, inner]`.
struct PortionAxis {
  size_t axis = 0;
  Dim outer;
  Dim inner;
};

std::optional<PortionAxis> axis_within(const Dims& dims, const Portion& portion) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim leading = product(part(dims, 0, axis));
    const Dim outer = floor_div(portion.before, leading);
    if (leading * outer != portion.before) continue;
    const Dim inner = floor_div(dims[axis], outer * portion.size);
    if (outer * portion.size * inner == dims[axis]) return PortionAxis{axis, outer, inner};
  }
  return std::nullopt;
}

/// What a slice takes of each axis of its input, unless that needs a size at run time to restate.
std::optional<shapes::Cuts> restatable_cuts(Operator op) {
  auto cuts = is_slice(op) ? lower::known_input_cuts(op) : std::nullopt;
  if (!cuts) return std::nullopt;
  const auto is_restatable = [](const shapes::Cut& cut, Dim size) {
    return (size.is_number() && are_numbers(std::array{cut.start, cut.count, cut.stride})) ||
           lower::is_fixed_run(cut, size) || lower::tail_length(cut, size) ||
           (cut.stride == 1 && cut.count.is_number() && (size - cut.start).is_number());
  };
  return std::ranges::equal(*cuts, op[Role::input].dims(), is_restatable) ? cuts : std::nullopt;
}

bool holds_plain_elements(Tensor tensor) {
  return tensor.shape() && byte_width(tensor.type()) > 0 && tensor.is_uniformly_encoded() &&
         !is_statically_empty(tensor) && !tensor.value().traits.sparse;
}

bool can_take(const Patch& patch, Tensor x, const Portion& portion) {
  const auto place = axis_within(x.dims(), portion);
  if (!place || !holds_plain_elements(x) || x.value().is_variable()) return false;
  // Weights that are unpacked in a way which cannot be cut must stay whole.
  const Operator decoder = x.producer(OpCode::DEQUANTIZE);
  const Tensor stored = decoder ? decoder[Role::input] : x;
  if (stored.made_by() == OpCode::DENSIFY) return false;
  if (!is_constant(patch.module(), stored.value())) return true;
  const bool is_small = x.is_plain_constant() && nominal_count(x) * portion.share() <= few_elements;
  return place->outer == 1 && (is_small || lower::can_cut_constant(patch, x));
}

/// A kernel that quantises its input at run time does so by the range of what it is given: of each
/// row in a matrix product, and of each image in a convolution.
bool depends_on_range(Operator op) {
  return op.operand(0).is_float() && op.operand(1).is_quantized() &&
         !op.is(OpCode::FULLY_CONNECTED) && !op.is(OpCode::BATCH_MATMUL);
}

/// Whether no operand or option would have to state the new size.
bool states_no_sizes(const axes::AxisMap& map) {
  return std::ranges::all_of(map.holders, [](const axes::Holder& holder) {
    return holder.suits_any_size() || holder.kind == axes::Holder::Kind::multiples;
  });
}

std::optional<Portions> portions_by_axis(Operator op, const Portion& portion) {
  const auto place = axis_within(op.result().dims(), portion);
  if (!place) return std::nullopt;
  const axes::AxisMap map = axes::axis_map(op);
  const axes::Axis& axis = map.results[0][place->axis];
  const auto is_free = [&](axes::FactorId id) { return map[id].kind == axes::Factor::Kind::free; };
  if (!std::ranges::all_of(axis, is_free) || !(restatable_cuts(op) || states_no_sizes(map)))
    return std::nullopt;
  Portions portions(map.operands.size());
  for (size_t slot = 0; slot < portions.size(); ++slot) {
    const auto has_it = [&](axes::FactorId id) {
      return map[id].size != 1 && axes::find_factor(map, map.operands[slot], id);
    };
    if (std::ranges::none_of(axis, has_it)) continue;
    const Dims dims = op.operand(slot).dims();
    const auto own = axes::find_axis(map, map.operands[slot], axis);
    if (!own || dims[*own] != op.result().dims()[place->axis]) return std::nullopt;
    portions[slot] = portion;
    portions[slot]->before = product(part(dims, 0, *own)) * place->outer;
  }
  return portions;
}

}  // namespace

double Portion::share() const { return nominal(count) / nominal(size); }

std::optional<Portion> Portion::joined_with(const Portion& other) const {
  if (*this == other) return other;
  if (before != other.before || size != other.size || !(start - other.start).is_number())
    return std::nullopt;
  const Dim first = min(start, other.start);
  const Dim places = max(start + count, other.start + other.count) - first;
  return places.is_number() ? std::optional(Portion{before, size, first, places}) : std::nullopt;
}

std::optional<Dims> Portion::shape_within(const Dims& dims) const {
  const auto place = axis_within(dims, *this);
  if (!place) return std::nullopt;
  Dims narrow = dims;
  narrow[place->axis] = place->outer * count * place->inner;
  return narrow;
}

std::optional<Portions> portions_for(const Patch& patch, Operator op, const Portion& portion) {
  if (op.node().results.size() != 1 || !holds_plain_elements(op.result()) ||
      !patch.editor().effects().is_pure(op.ref()) || op.is(OpCode::CUSTOM) ||
      op.has(Trait::stablehlo) || op.has(Trait::calls) || reads_only_constants(op) ||
      depends_on_range(op) || !portion.shape_within(op.result().dims()))
    return std::nullopt;
  std::optional<Portions> portions = Portions{portion};
  if (!is_reshape(op)) portions = portions_by_axis(op, portion);
  if (!portions || std::ranges::none_of(*portions, &std::optional<Portion>::has_value))
    return std::nullopt;
  portions->resize(op.node().operands.size());
  for (size_t slot = 0; slot < portions->size(); ++slot) {
    if ((*portions)[slot] && !can_take(patch, op.operand(slot), *(*portions)[slot]))
      return std::nullopt;
  }
  return portions;
}

std::vector<Portion> portions_cut_by(Operator slice) {
  const auto cuts = restatable_cuts(slice);
  if (!cuts || !holds_plain_elements(slice.result())) return {};
  const Dims dims = slice[Role::input].dims();
  std::vector<Portion> portions;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const shapes::Cut& cut = (*cuts)[axis];
    if ((cut.count == 1 || cut.stride == 1) && cut.count != dims[axis])
      portions.push_back({product(part(dims, 0, axis)), dims[axis], cut.start, cut.count});
  }
  std::ranges::stable_sort(portions, {}, &Portion::share);
  return portions;
}

Tensor take_portion(Patch& patch, Tensor x, const Portion& portion,
                    const std::optional<Portion>& held) {
  if (held && held->count == portion.count) return x;
  Portion wanted = portion;
  if (held) wanted = {portion.before, held->count, portion.start - held->start, portion.count};
  const auto place = axis_within(x.dims(), wanted);
  require(place.has_value());
  const shapes::Cut run{.start = wanted.start * place->inner, .count = wanted.count * place->inner};
  if (place->outer == 1) {
    shapes::Cuts cuts = lower::whole_cuts(x);
    cuts[place->axis] = run;
    const auto known = KnownTensor::of(x);
    const bool is_stored = known && same_shape(known->stored(), x);
    return is_stored ? lower::cut_constant(patch, x, cuts) : lower::cut(patch, x, cuts);
  }
  const Dims dims = x.dims();
  const Tensor split = patch.reshape(
      x, {wanted.before, wanted.size * place->inner, product(part(dims, place->axis + 1))});
  shapes::Cuts cuts = lower::whole_cuts(split);
  cuts[1] = run;
  return patch.reshape(lower::cut(patch, split, cuts), *wanted.shape_within(dims));
}

Tensor run_on_portions(Patch& patch, Operator op, const Tensors& operands, const Dims& dims) {
  if (is_reshape(op)) return patch.reshape(operands[0], dims);
  if (!is_slice(op)) {
    const Tensor result = patch.copy(op, operands)[0];
    require(result.shape() == dims);
    return result;
  }
  const Dims whole = op[Role::input].dims();
  const Dims narrow = operands[0].dims();
  shapes::Cuts cuts = lower::input_cuts(op);
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    if (narrow[axis] != whole[axis]) cuts[axis] = {.count = narrow[axis]};
  }
  return patch.reshape(lower::cut(patch, operands[0], cuts), dims);
}

}  // namespace shaper::rewrite
