#include "passes/resize/constants/scalars.h"

#include "ir/tensor/quantization.h"
#include "passes/resize/constants/making.h"
#include "passes/resize/constants/scalar_readings.h"
#include "passes/resize/constants/size_functions.h"

namespace shaper::resize {
namespace {

using enum OpCode;
using tables::Block;

/// The same integers, which stand for `factor` times as much.
Tensor rescaled(Patch& patch, Tensor constant, double factor) {
  const Quantization old(constant.value());
  const Record extras = Quantization::make(
      patch.module().storage, {static_cast<float>(old.scales()[0] * factor)}, old.zero_points());
  const Dims ones(constant.shape()->size(), 1);
  return patch.constant({constant.type(), extras}, ones,
                        constant.data().first(byte_width(constant.type())));
}

/// An exponent is never a size, and arithmetic on sizes has been planned.
bool computes_with(Operator op, size_t slot) {
  if (op.has(Trait::elementwise))
    return op.node().operands.size() > 1 && !(op.is(POW) && slot == 1) && !holds_sizes(op.result());
  return op.operand(slot).is_float() &&
         (op.is(BROADCAST_TO) || op.is(FILL) || op.is(CONCATENATION) || op.is(PACK) ||
          op.is(PADV2) || op.is(FULLY_CONNECTED) || op.is(BATCH_MATMUL));
}

class ScalarPlanner {
 public:
  ScalarPlanner(GraphSizes& sizes, Plan& plan, const GivenList& given)
      : sizes_(sizes),
        plan_(plan),
        questions_(sizes.system().questions()),
        reader_(sizes, given),
        accounted_(sizes.run_time_indices().accounted_numbers()) {}

  void plan_operator(Operator op) {
    for (size_t slot = 0; slot < op.node().operands.size(); ++slot) plan_operand(op, slot);
    if (op.is(SOFTMAX)) plan_beta(op);
    if (op.is(SUM) && op.result().is_quantized()) {
      const Dim old = element_count(op.operand(0).shape()) * product(plan_.sizes(op.result()));
      const Dim now = product(plan_.sizes(op.operand(0))) * element_count(op.result().shape());
      if (!proven(at_most(now, old))) confirm_range(op, "it adds more elements");
    }
  }

 private:
  /// Empty unless the constant has only a few numbers that could be sizes.
  const std::optional<Block>& numbers_in(Tensor constant) {
    const auto [known, is_new] = blocks_.try_emplace(constant.ref());
    if (is_new) {
      auto block = tables::block_of(constant);
      if (block && !telling_numbers(*block).empty()) {
        // A quantised scalar is rounded once.
        block->precision.step /= 2;
        known->second = std::move(block);
      }
    }
    return known->second;
  }

  void plan_operand(Operator op, size_t slot) {
    constexpr int64_t most_elements = 256;
    const Tensor operand = op.operand(slot);
    const Operator decoder = operand.producer(DEQUANTIZE);
    const Tensor stored = decoder ? decoder.operand(0) : operand;
    if (!stored.is_plain_constant()) return;
    const LengthList lengths = sizes_.operand_lengths(op, slot);
    // A decoder's constant that changes its shape is met at the decoder.
    const bool is_met_here =
        any_changes(lengths)
            ? !decoder
            : element_count(stored.shape()).offset() <= most_elements && computes_with(op, slot);
    if (!is_met_here || plan_.remakes(op, slot) || accounted_.contains({op.ref(), slot})) return;
    std::optional<Block> block = numbers_in(stored);
    for (size_t axis = 0; block && axis < lengths.size(); ++axis) {
      if (!lengths[axis]->changes) continue;
      block = block->repeats_along(axis) ? std::optional(block->section(axis, 0, 1)) : std::nullopt;
    }
    if (!block) return;
    const auto reading = reader_.read(op, slot, *block);
    if (reading) replace(op, slot, *block, *reading, dims_now(lengths));
  }

  void replace(Operator op, size_t slot, const Block& old, const ScalarReading& reading,
               Dims dims) {
    const Tensor operand = op.operand(slot);
    const std::string before = text_of(old.values);
    plan_.note_operand(op, slot, before, reading.outcome);
    // One number may have become one for each coordinate.
    if (product(dims) == 1) dims = tables::dims_of_counts(old.counts);
    const auto values = reading.values;
    if (values && !std::ranges::all_of(*values, [](double x) { return std::isfinite(x); }))
      refuse(op, "its constant {} would become {}", before, reading.outcome);
    const double growth = values ? (*values)[0] / old.values[0] : 2;
    if (op.result().is_quantized() && !reading.is_mean && growth > 1)
      confirm_range(op, "its constant grows");
    if (values && tables::is_uniform(*values) && is_static(dims) &&
        element_count(operand.shape()) == 1 && Quantization(operand.value()).is_per_tensor() &&
        !operand.is_float()) {
      plan_.revise(op).operands[slot] = [=](Patch& patch) {
        return rescaled(patch, operand, growth);
      };
      return;
    }
    tables::plan_table(plan_, op, slot, reading.elements, dims);
  }

  /// A converter may fold a scale into it.
  void plan_beta(Operator op) {
    const float beta = op.options<schema::SoftmaxOptions>().beta();
    if (beta == 1) return;
    Block block{.values = {beta}, .precision = {.relative = tables::single_rounding}};
    const auto reading = reader_.read(op, std::nullopt, block);
    if (!reading) return;
    if (!reading->values) refuse(op, "its option beta cannot be {}", reading->outcome);
    plan_.note(op, "beta", text_of(block.values), reading->outcome);
    plan_.revise(op).make_options =
        [now = static_cast<float>(reading->values->front())](Patch& patch) {
          return patch.make(schema::CreateSoftmaxOptions, now);
        };
  }

  void confirm_range(Operator op, std::string_view why) {
    questions_.confirm(
        {.topic = "range",
         .op = op,
         .text = fmt::format(
             "{}, and the range of its quantised result was calibrated at the old size", why)},
        "keep", "the values still fit that range");
  }

  GraphSizes& sizes_;
  Plan& plan_;
  Questions& questions_;
  ScalarReader reader_;
  std::set<std::pair<NodeRef, size_t>> accounted_;
  std::map<ValueRef, std::optional<Block>> blocks_;
};

}  // namespace

void plan_scalars(GraphSizes& sizes, Plan& plan, const GivenList& given) {
  if (plan.is_empty()) return;
  ScalarPlanner planner(sizes, plan, given);
  for (const GraphId id : sizes.graphs()) {
    for (const NodeId node : sizes.module()[id].schedule())
      planner.plan_operator({sizes.module(), {id, node}});
  }
}

}  // namespace shaper::resize
