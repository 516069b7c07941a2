// RESHAPE, whose target has two sources: an operand and an option.

#include "passes/infer/shapes/reshape.h"

#include <algorithm>

#include "ir/tensor/constants.h"
#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"

namespace shaper {

using namespace ops;

namespace {

/// The `new_shape` option. The legacy `[0]` on a single element means a scalar.
std::optional<Dims> option_target(Op<RESHAPE>& op) {
  if (op.options().new_shape() == nullptr) return std::nullopt;
  const Dims target = to_dims(items(op.options().new_shape()));
  const bool is_legacy_scalar =
      target == Dims{0} && decide(equal(element_count(op.shape(op.input)), 1)) != Answer::no;
  return is_legacy_scalar ? Dims{} : target;
}

/// A 0 cannot be meant literally on an input that has elements; luci copies the input's size.
Dims with_copied_sizes(Op<RESHAPE>& op, Dims target) {
  const Shape& input = op.shape(op.input);
  if (!input || !proven(at_least(product(*input), 1))) return target;
  const std::string given = to_string(target);
  bool copied = false;
  for (size_t axis = 0; axis < std::min(target.size(), input->size()); ++axis) {
    if (target[axis] != 0) continue;
    target[axis] = (*input)[axis];
    copied = true;
  }
  if (copied) {
    op.notes().warnings.push_back(fmt::format(
        "the 0 in the target {} is assumed to copy the input's size, as in luci; LiteRT refuses it",
        given));
  }
  return target;
}

Dims view_as(Op<RESHAPE>& op, const Dims& target, bool is_constant) {
  const bool has_zero = is_constant && std::ranges::count(target, 0) > 0;
  if (has_zero) return shapes::reshape(op, op.shape(op.input), with_copied_sizes(op, target));
  return shapes::reshape(op, op.shape(op.input), target);
}

/// Whether the source that lost asks for the same sizes, in whatever way.
bool agrees(Op<RESHAPE>& op, const Dims& loser, const Dims& winner, const Dims& result) {
  // Converters write an empty option beside an operand.
  if (loser == winner || loser.empty()) return true;
  try {
    Needs unused;
    return shapes::reshape(unused, op.shape(op.input), loser) == result;
  } catch (const Contradiction&) {
    return false;
  }
}

Shape by_operand(Op<RESHAPE>& op, bool is_constant) {
  const auto target = op.integers(op.target);
  if (!target) return unranked;
  Dims result = view_as(op, *target, is_constant);
  const auto option = option_target(op);
  if (!is_constant || !option || agrees(op, *option, *target, result)) return result;

  op.disagreement(fmt::format(
      "its shape operand {} disagrees with its option new_shape {}; the operand is used",
      to_string(target), to_string(option)));
  std::vector<int32_t> sizes;
  for (const Dim size : *target) sizes.push_back(static_cast<int32_t>(size.offset()));
  op.notes().corrected_options = op.rule().module().storage.record(
      [&](Builder& builder) { return schema::CreateReshapeOptionsDirect(builder, &sizes); });
  return result;
}

Shape by_other_sources(Op<RESHAPE>& op, const std::optional<Dims>& operand) {
  const Dim count = element_count(op.shape(op.input));
  if (const auto option = option_target(op);
      option && !(option->empty() && decide(equal(count, 1)) == Answer::no)) {
    Dims result = view_as(op, *option, true);
    if (operand && !agrees(op, *operand, *option, result)) {
      op.disagreement(fmt::format(
          "its shape operand {} disagrees with its option new_shape {}; the option is used, "
          "as the operand is not an INT32 vector",
          to_string(operand), to_string(option)));
    }
    return result;
  }
  if (operand) return view_as(op, *operand, true);
  if (Shape stored = op.stored_shape().shape()) {
    std::ranges::replace_if(*stored, &Dim::is_unknown, -1);
    const auto open = std::ranges::count(*stored, -1);
    if (open > 1) return op.stored_shape().shape();
    const Condition fits =
        open == 0 ? equal(count, product(*stored)) : divides(-product(*stored), count);
    if (decide(fits) != Answer::no) return view_as(op, *stored, false);
  }
  return view_as(op, {}, false);
}

}  // namespace

void Algorithm::visit(Op<RESHAPE>& op) {
  const bool has_operand = op.has(op.target) && integer_range(op.type(op.target));
  const bool constant = has_operand && is_constant(op.rule().module(), op.operand(op.target));
  const bool is_int32 = has_operand && op.type(op.target) == TensorType::INT32;
  Shape shape;
  if (is_int32 && (!op.shape(op.target) || op.shape(op.target)->size() == 1)) {
    shape = by_operand(op, constant);
  } else {
    shape = by_other_sources(op, constant ? op.integers(op.target) : std::nullopt);
  }
  op.result(shape, op.type(op.input));
  op.same_elements(op.input);
}

}  // namespace shaper
