#include "passes/quantize/narrow_weights.h"

#include "passes/quantize/balance.h"

namespace shaper::quantize {
namespace {

constexpr std::string_view asymmetry_option = "asymmetric_quantize_inputs";

bool takes_zero_points(Operator op) { return has_option(op, asymmetry_option); }

/// One layer, and all that it is to get.
struct LayerChange {
  const Layer& layer;
  const Encoded& encoded;
  const Balanced* balanced = nullptr;  ///< None in a trial.
  const AffineInput* input = nullptr;  ///< None if that stays.
};

class WeightPatches {
 public:
  explicit WeightPatches(Applier& applier)
      : applier_(applier),
        slow_(applier.editor().target().is_named() ? Applier::Slow::refused
                                                   : Applier::Slow::allowed) {}

  /// Returns as `Applier::apply` does.
  std::string apply(const LayerChange& change) {
    const auto run = change.balanced != nullptr ? Applier::Run::for_good : Applier::Run::trial;
    const auto attempt = [&](bool is_asymmetric) {
      return applier_.apply(
          change.layer.op, [&](Patch& patch) { return build(patch, change, is_asymmetric); }, slow_,
          run);
    };
    // Inputs with a zero point keep a bit more, but not every runtime has that.
    std::string refusal = attempt(true);
    return refusal.empty() || !takes_zero_points(change.layer.op) ? refusal : attempt(false);
  }

 private:
  Tensor build(Patch& patch, const LayerChange& change, bool is_asymmetric) {
    const Layer& layer = change.layer;
    const Tensor old = constant_behind(layer.weights());
    require(old && !layer.op.node().erased, "a lowering has replaced it");
    const Tensor weights = applier_.weights(patch, old, change.encoded);
    if (change.encoded.form == Form::halves) {
      const auto widen = [&] { return patch.op(OpCode::DEQUANTIZE, {weights}); };
      patch.set_operand(
          layer.op, layer.slot,
          applier_.shared(patch, {Applier::Use::widened, weights.id().index(), 0, 0}, widen));
    } else if (layer.kind == Layer::Kind::lookup) {
      look_up(patch, change, weights);
    } else {
      multiply(patch, change, weights, is_asymmetric);
    }
    return weights;
  }

  void multiply(Patch& patch, const LayerChange& change, Tensor weights, bool is_asymmetric) {
    const Operator op = change.layer.op;
    Tensors operands = op.operands();
    operands[change.layer.slot] = weights;
    if (change.input != nullptr) operands[op.slot(Role::input)] = balanced_input(patch, change);
    if (const Tensor bias = corrected_bias(patch, change)) {
      operands.resize(std::max(operands.size(), op.slot(Role::bias) + 1));
      operands[op.slot(Role::bias)] = bias;
    }
    patch.change(op, operands,
                 takes_zero_points(op)
                     ? patch.with_option(op, asymmetry_option, is_asymmetric ? 1 : 0)
                     : op.node().options);
  }

  Tensor balanced_input(Patch& patch, const LayerChange& change) {
    const Tensor old = change.layer.input();
    const auto& [base, gain, offset, shift] = *change.input;
    require(base.value().is_read(), "a lowering has replaced its input");
    const auto balanced = [&](const std::vector<float>& numbers) {
      std::vector<float> products = change.balanced->recipe.balance;
      for (size_t i = 0; i < numbers.size(); ++i) products[i] *= numbers[i];
      return applier_.floats(patch, products);
    };
    Tensor x = patch.op(OpCode::MUL, {base, balanced(gain)});
    if (!offset.empty()) x = patch.op(OpCode::ADD, {x, balanced(offset)});
    return base.shape() == old.shape() ? x : patch.reshape(x, old.dims());
  }

  /// Null if the old one stays. One that was stored as FLOAT16 becomes FLOAT32.
  Tensor corrected_bias(Patch& patch, const LayerChange& change) {
    if (change.layer.kind == Layer::Kind::product) return {};
    const Tensor old = change.layer.op[Role::bias];
    const bool is_shifted = change.input != nullptr && !change.input->shift.empty();
    const std::vector<float>& errors = change.encoded.mean_errors;
    const bool is_widened = old && !old.is_plain_constant();
    if ((old && !constant_behind(old)) || (!is_shifted && !is_widened && errors.empty())) return {};
    const auto rows = static_cast<size_t>(require_number(change.layer.op.result().dims().back()));
    std::vector<float> bias(rows);
    if (old) {
      const auto reals = reals_in(old);
      require(reals && reals->size() == rows, "its bias does not fit");
      std::ranges::transform(*reals, bias.begin(), [](double x) { return static_cast<float>(x); });
    }
    if (is_shifted) {
      const auto& shifts = change.balanced->recipe.shifts;
      const auto index = std::ranges::find(shifts, change.input->shift) - shifts.begin();
      std::ranges::transform(bias, change.encoded.products[static_cast<size_t>(index)],
                             bias.begin(), std::plus());
    }
    std::ranges::transform(bias, errors, bias.begin(), std::minus());
    const Tensor made = applier_.floats(patch, bias);
    if (old) applier_.succeed(old, made);
    return made;
  }

  // Only EMBEDDING_LOOKUP reads several scales. With one, the integers are picked and then widened.
  void look_up(Patch& patch, const LayerChange& change, Tensor table) {
    const Operator op = change.layer.op;
    const bool is_gather = op.is(OpCode::GATHER);
    const Tensor ids = is_gather ? op[Role::indices] : op[Role::ids];
    Tensor rows;
    if (is_gather && change.encoded.form == Form::one_scale) {
      rows = patch.op(OpCode::DEQUANTIZE,
                      {patch.op(OpCode::GATHER, {table, ids}, op.node().options, table)});
    } else {
      const Tensor narrow = patch.cast(ids, TensorType::INT32);
      const Tensor list = ids.rank() == 1 ? narrow : patch.reshape_by(narrow, Numbers{-1});
      rows = patch.op(OpCode::EMBEDDING_LOOKUP, {list, table}, {}, TensorType::FLOAT32);
    }
    if (change.input != nullptr)
      rows = patch.op(OpCode::MUL, {rows, applier_.floats(patch, change.balanced->recipe.balance)});
    if (!is_gather || same_shape(rows, op.result())) return patch.replace(op.result(), rows);
    require(op.result().shape().has_value(), "its result has no rank");
    patch.offer(ids);
    patch.replace(op, {rows});
  }

  Applier& applier_;
  Applier::Slow slow_;
};

/// Why the weights cannot get this form; empty if they have got it.
std::string give_form(WeightPatches& patches, Module& module, Item& item, Form form,
                      const Calibration& calibration) {
  const std::vector<Layer>& layers = item.weights.layers;
  // Layers that share weights must all take the new ones, so each is tried before any is changed.
  const Encoded stand_in = placeholder(module, item.weights, form);
  for (const Layer& layer : layers) {
    if (std::string refusal = patches.apply({layer, stand_in}); !refusal.empty()) return refusal;
  }
  const Balanced own = form == Form::halves
                           ? Balanced{}
                           : balance(module, item.weights, form, calibration.find(item.weights));
  const auto encoded = encode(module, item.weights, form, own.recipe);
  if (!encoded) return "its weights are too large or too small for FLOAT16";
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::string refusal =
        patches.apply({layers[i], *encoded, &own, own.inputs.empty() ? nullptr : &own.inputs[i]});
    refusal.empty() ? item.note_encoded(*encoded) : item.explain(refusal);
  }
  return "";
}

}  // namespace

void narrow_weights(Applier& applier, Plan& plan, const Calibration& calibration,
                    const Listener& listener) {
  WeightPatches patches(applier);
  std::vector<Item*> items;
  for (Item& item : plan) {
    if (!needs_ranges(item.mode)) items.push_back(&item);
  }
  // Tables come last, or the MUL after a balanced one would pass for the gain of a norm.
  std::ranges::stable_partition(
      items, [](const Item* item) { return !item->weights.are_read_by(Layer::Kind::lookup); });
  for (size_t index = 0; index < items.size(); ++index) {
    listener.advance("quantising", index, items.size());
    Item& item = *items[index];
    for (const Form form : item.candidates) {
      const std::string refusal =
          give_form(patches, applier.editor().module(), item, form, calibration);
      if (refusal.empty()) break;
      item.explain(refusal);
    }
  }
}

}  // namespace shaper::quantize
