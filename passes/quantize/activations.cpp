#include "passes/quantize/activations.h"

#include <cmath>

#include "passes/analysis/kinship.h"
#include "passes/quantize/layers.h"

namespace shaper::quantize {
namespace {

/// 16 bits have room to spare for values beyond those of the samples.
constexpr float wide_headroom = 2;
/// The ratio between the ends of a range on which an RSQRT of integers is still exact enough.
constexpr float widest_rooted_range = 32;
constexpr float least_mask = 1e8;
/// Before a SOFTMAX, masks are as mild as -10,000.
constexpr float least_score_mask = 5e3;

bool is_mask(RealRange range) { return std::max(-range.min, range.max) >= least_mask; }

/// Infinite for one that holds a NaN.
std::optional<RealRange> range_of_constant(Tensor tensor) {
  const auto reals = reals_in(tensor);
  if (!reals) return std::nullopt;
  RealRange range;
  for (const double real : *reals) {
    const auto number = static_cast<float>(real);
    range = joined(range,
                   std::isnan(number) ? RealRange{-INFINITY, INFINITY} : RealRange{number, number});
  }
  return range;
}

/// A bias counts too.
bool is_weights(Operator op, size_t slot) {
  return (kind_of(op, slot) || slot == op.slot(Role::bias)) && constant_behind(op.operand(slot));
}

bool all_readers_are(Operator op, OpCode code) {
  const Value& result = op.result().value();
  return !result.is_output() && std::ranges::all_of(result.uses, [&](const Use& use) {
    return reader_at(op, use).is(code);
  });
}

/// As those of a LOG_SOFTMAX may.
bool exceeds_bounds(Operator op, std::optional<RealRange> seen) {
  const Grid grid = Grid::set_by(op, TensorType::INT8);
  return seen && seen->min < grid.range().min - grid.scale;
}

bool holds_class_numbers(Tensor result, bool reads_some) {
  const Operator op = result.producer();
  if (op.is(OpCode::CAST)) return classes_numbered_by(result).has_value();
  return reads_some && (op.has(Trait::moves) || op.has(Trait::broadcasts));
}

/// The -inf of a padding for pools needs no range.
bool is_fill_for_maximum(Operator op, size_t slot) {
  return pads_for_maximum(op) && slot == op.slot(Role::fill);
}

}  // namespace

bool pads_for_maximum(Operator op) {
  return op.is(OpCode::PADV2) && all_readers_are(op, OpCode::MAX_POOL_2D) &&
         op[Role::fill].single_float().value_or(0) <= -least_mask;
}

Activations::Activations(const Module& module, GraphId graph, const Calibration& calibration)
    : calibration_(calibration), tensors_(module[graph].values().size()) {
  for (const ValueId id : module[graph].value_ids()) {
    const Value& value = module[graph][id];
    const std::optional<RealRange> range = Quantization(value).range();
    tensors_[id.index()] = {.range = range,
                            .is_data = value.is_input && (value.is_quantized() ||
                                                          value.fact.type == TensorType::FLOAT32),
                            .is_masked = range && is_mask(*range)};
  }
  const std::vector<NodeId>& schedule = module[graph].schedule();
  for (const NodeId node : schedule) look_forward({module, {graph, node}});
  for (const NodeId node : schedule | std::views::reverse) look_back({module, {graph, node}});
}

Activations::Known Activations::known(Tensor tensor) const {
  return tensor && tensor.id().index() < tensors_.size() ? tensors_[tensor.id().index()] : Known{};
}

void Activations::look_forward(Operator op) {
  const IntegerForm form = integer_form_of(op);
  Known from{.range = RealRange{}};
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    from.is_data |= is_weights(op, slot) || known(operand).is_data;
    if (!operand.is_float() || is_fill_for_maximum(op, slot)) continue;
    Known& own = tensors_[operand.id().index()];
    if (!is_weights(op, slot) && constant_behind(operand) &&
        (form != IntegerForm::none || op.has(Trait::moves))) {
      own.range = range_of_constant(operand);
      own.is_masked = own.range && is_mask(*own.range);
    }
    from.is_masked |= own.is_masked;
    from.is_numbered |= own.is_numbered;
    from.range =
        from.range && own.range ? std::optional(joined(*from.range, *own.range)) : std::nullopt;
  }
  const bool passes_mask =
      op.has(Trait::moves) || (op.has(Trait::broadcasts) && !op.is(OpCode::MAXIMUM));
  for (const Tensor result : op.results()) {
    if (!result) continue;
    Known& own = tensors_[result.id().index()];
    own.is_data = from.is_data && (result.is_float() || result.is_quantized());
    own.is_masked |= from.is_masked && passes_mask;
    own.is_numbered = holds_class_numbers(result, from.is_numbered);
    if (own.range && own.range->min <= -least_score_mask && all_readers_are(op, OpCode::SOFTMAX))
      own.is_masked = true;
    if (!own.range && keeps_scale(form)) own.range = from.range;
  }
}

void Activations::look_back(Operator op) {
  const IntegerForm form = integer_form_of(op);
  if (!objection_to(op).empty() || form == IntegerForm::inspects ||
      (op.has(Trait::moves) && !leads_to_integers(op)))
    return;
  // What lies outside the result's range is dropped or clamped, so the operand need not hold it. In
  // a join, all then have one scale.
  const bool narrows = (form == IntegerForm::selects || op.is(OpCode::RELU)) &&
                       op.node().results.size() == 1 && known(op.result()).range &&
                       op.activation() == Activation::NONE;
  for (const Tensor operand : op.operands()) {
    if (!operand.is_float()) continue;
    Known& own = tensors_[operand.id().index()];
    own.is_wanted = true;
    if (narrows && operand.has_one_reader() && !operand.value().is_input)
      own.range = known(op.result()).range;
  }
}

std::optional<RealRange> Activations::range_of(Tensor tensor, TensorType type) const {
  const std::optional<RealRange> range = known(tensor).range;
  if (!range || constant_behind(tensor)) return range;
  if (type == TensorType::INT8) return calibration_.clipped(*range);
  return RealRange{range->min * wide_headroom, range->max * wide_headroom};
}

bool Activations::leads_to_integers(Operator op) const {
  return std::ranges::any_of(op.results(), [&](Tensor result) { return known(result).is_wanted; });
}

std::string_view Activations::objection_to(Operator op) const {
  const IntegerForm form = integer_form_of(op);
  if (form == IntegerForm::none || op.node().touches_state) return "it has no integer form";
  if (form != IntegerForm::inspects && !(op.result().is_float() && known(op.result()).is_data))
    return "it computes no real numbers from the model's data";
  if (form != IntegerForm::inspects && op.result().shape() == Dims{}) return "it makes a scalar";
  // Converting a whole cache there and back in each step would cost more than the step.
  if (op.is(OpCode::DYNAMIC_UPDATE_SLICE) && op[Role::input].value().is_input)
    return "it updates a cache";
  if (const auto squares = Quantization(op.operand(0).value()).range();
      op.is(OpCode::RSQRT) && squares && squares->max > widest_rooted_range * squares->min)
    return "even steps cannot hold both its small and its large inputs";
  if (form == IntegerForm::bounded && exceeds_bounds(op, known(op.result()).range))
    return "its results lie outside the range that its integer kernel has";
  Tensors tensors = op.results();
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    if (!is_weights(op, slot) && !is_fill_for_maximum(op, slot))
      tensors.push_back(op.operand(slot));
  }
  std::erase_if(tensors, [](Tensor each) { return !each.is_float(); });
  if (std::ranges::any_of(tensors, [&](Tensor each) { return known(each).is_masked; }))
    return "it meets the huge numbers of a mask";
  if (std::ranges::any_of(tensors, [&](Tensor each) { return known(each).is_numbered; }))
    return "it works on the numbers of classes";
  if (std::ranges::any_of(tensors, [](Tensor each) { return each.value().is_variable(); }))
    return "it works on a variable";
  return std::ranges::all_of(tensors, [&](Tensor each) { return known(each).range.has_value(); })
             ? ""
             : lacks_range;
}

}  // namespace shaper::quantize
