#include "passes/quantize/balance.h"

#include <cmath>
#include <numeric>

#include "passes/analysis/movement.h"

namespace shaper::quantize {
namespace {

using Channels = std::vector<float>;

/// Sizes are held within this factor of their median, as a dead channel says nothing.
constexpr float widest_spread = 30;
/// Factors that are all within this of each other are not worth a MUL.
constexpr float least_spread = 1.5;
/// Taking its mean off an input is worth an ADD if that leaves at most this share of its energy.
constexpr float most_centered_energy = 1.0F / 3;

/// The numbers of a finite constant that has one for each channel, or one for all.
std::optional<Channels> channel_constant(Tensor tensor, size_t channels) {
  const Dim count = element_count(tensor.shape());
  if (count != 1 && (count != static_cast<int64_t>(channels) || tensor.dims().back() != count))
    return std::nullopt;
  const auto reals = reals_in(tensor);
  if (!reals || !std::ranges::all_of(*reals, [](double each) { return std::isfinite(each); }))
    return std::nullopt;
  return reals->size() == 1 ? Channels(channels, static_cast<float>(reals->front()))
                            : Channels(reals->begin(), reals->end());
}

bool keeps_channels(Operator op) {
  const Tensor from = op[Role::input];
  return is_reshape(op) && from.rank() > 0 && from.dims().back() == op.result().dims().back() &&
         is_static(op.result().shape());
}

/// If `x` is an ADD or a MUL of such a constant, steps back to its other operand.
Channels peel(OpCode code, Tensor& x, size_t channels) {
  Tensor result = x;
  while (keeps_channels(result.producer())) result = result.producer()[Role::input];
  const Operator op = result.producer(code);
  if (!op || op.activation() != Activation::NONE) return {};
  for (const size_t slot : {size_t{1}, size_t{0}}) {
    const Tensor other = op.operand(1 - slot);
    if (!same_shape(other, result) || constant_behind(other)) continue;
    if (auto numbers = channel_constant(op.operand(slot), channels)) {
      x = other;
      return std::move(*numbers);
    }
  }
  return {};
}

bool has_constant_bias(const Layer& layer) {
  return !layer.op[Role::bias] || constant_behind(layer.op[Role::bias]);
}

bool is_whole_norm(Operator op) {
  return op.is(OpCode::RMS_NORM) ||
         (op.is(OpCode::STABLEHLO_COMPOSITE) &&
          text_of(op.options<schema::StableHLOCompositeOptions>().name()) == "odml.rms_norm");
}

/// Whether it was just divided by a root, and so has channels of about one size, around zero.
bool is_normalized(Tensor x, int depth = 6) {
  const Operator op = x.producer();
  if (is_whole_norm(op) || op.is(OpCode::RSQRT) || op.is(OpCode::SQRT)) return true;
  if (depth == 0 || !(op.has(Trait::broadcasts) || is_reshape(op) || op.is(OpCode::BROADCAST_TO)))
    return false;
  return std::ranges::any_of(op.operands(), [&](Tensor each) {
    return each.is_float() && is_normalized(each, depth - 1);
  });
}

/// The gain of a norm that is one operator, and so cannot take the factors in.
Channels inner_gain(Tensor x, size_t channels) {
  while (keeps_channels(x.producer())) x = x.producer()[Role::input];
  const Operator op = x.producer();
  return is_whole_norm(op) && op.operand(1)
             ? channel_constant(op.operand(1), channels).value_or(Channels{})
             : Channels{};
}

/// The mean square of each channel of an input, without its shift.
Channels input_energies(const AffineInput& input, const ChannelStatistics* seen, size_t channels) {
  Channels energies(channels, 1);
  if (seen != nullptr) {
    for (size_t i = 0; i < channels; ++i) {
      const float shift = input.shift.empty() ? 0 : input.shift[i];
      energies[i] = std::max(seen->mean_squares[i] - shift * (2 * seen->means[i] - shift), 0.0F);
    }
    return energies;
  }
  for (const Channels& gain : {input.gain, inner_gain(input.base, channels)}) {
    for (size_t i = 0; i < gain.size(); ++i) energies[i] *= gain[i] * gain[i];
  }
  return energies;
}

float total(const Channels& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0F);
}

AffineInput affine_input_of(const Layer& layer, size_t channels, const ChannelStatistics* seen) {
  if (layer.kind == Layer::Kind::lookup) return {};
  AffineInput input{.base = layer.input()};
  const bool takes_shift = has_constant_bias(layer);
  if (takes_shift) input.shift = peel(OpCode::ADD, input.base, channels);
  input.gain = peel(OpCode::MUL, input.base, channels);
  // Elsewhere a shift may well be what takes the mean off.
  if (!input.shift.empty() && !is_normalized(input.base)) input = {.base = layer.input()};
  if (seen == nullptr || !takes_shift ||
      total(input_energies({.shift = seen->means}, seen, channels)) >=
          most_centered_energy * total(input_energies(input, seen, channels)))
    return input;
  input.offset = std::exchange(input.shift, seen->means);
  input.offset.resize(channels);
  std::ranges::transform(input.offset, input.shift, input.offset.begin(), std::minus());
  return input;
}

/// Their roots, in units of their median, and held near that.
Channels relative_sizes(Channels energies) {
  Channels sorted = energies;
  std::erase_if(sorted, [](float each) { return !std::isnormal(each); });
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  for (float& each : energies) {
    each = sorted.empty() ? 1
                          : std::clamp(std::sqrt(each / *middle), 1 / widest_spread, widest_spread);
  }
  return energies;
}

/// By roots, which round alike on every processor, as `pow` does not.
float to_quarters(float x, int quarters) {
  float power = 1;
  for (int i = 0; i < quarters; ++i) power *= std::sqrt(std::sqrt(x));
  return power;
}

// With exact sizes and equal steps on both sides, the root of their ratio would be best. The other
// powers are those that did best on pretrained models.
Channels factors_for(Module& module, const Weights& weights, Form form,
                     const std::vector<AffineInput>& inputs, const ChannelStatistics* seen) {
  const size_t channels = weights.channels();
  Channels sizes(channels);
  for (const AffineInput& input : inputs) {
    if (input.base)
      std::ranges::transform(sizes, input_energies(input, seen, channels), sizes.begin(),
                             std::plus());
  }
  sizes = relative_sizes(std::move(sizes));
  // Where sizes are a guess, loud inputs tend to have quiet weights.
  int quarters = seen != nullptr || form == Form::blocks ? 2 : 3;
  // One scale serves a whole image, in which a channel that is mostly quiet still has its peaks.
  if (weights.are_read_by(Layer::Kind::convolution)) quarters = 1;
  // A table's loud columns are loud in the model's state too, and so say nothing of the inputs.
  const bool heeds_columns = seen != nullptr || !weights.are_read_by(Layer::Kind::lookup);
  Channels factors =
      heeds_columns ? relative_sizes(column_energies(module, weights)) : Channels(channels, 1);
  // Without a norm, a gain may well be what evens the channels out. It then counts only as far as
  // the weights undo it.
  const bool is_sure = seen != nullptr || std::ranges::all_of(inputs, [](const AffineInput& each) {
                         return !each.base || is_normalized(each.base);
                       });
  for (size_t i = 0; i < channels; ++i) {
    const float undone = 1 / factors[i];
    const float size =
        is_sure ? sizes[i] : std::clamp(sizes[i], std::min(undone, 1.0F), std::max(undone, 1.0F));
    factors[i] = to_quarters(factors[i] / size, quarters);
  }
  return factors;
}

void balance_inputs(Module& module, const Weights& weights, Form form,
                    const ChannelStatistics* seen, Balanced& made) {
  // Wider windows gain nothing, and have no shift where they hang over the edge.
  const bool is_pointwise = row_count(weights) * weights.channels() == weights.count();
  const auto takes_factors = [](const Layer& layer) {
    return layer.kind == Layer::Kind::lookup || layer.mixes_all_channels();
  };
  if (!is_pointwise || !std::ranges::all_of(weights.layers, takes_factors)) return;
  std::vector<AffineInput> inputs;
  for (const Layer& layer : weights.layers)
    inputs.push_back(affine_input_of(layer, weights.channels(), seen));
  const auto any_has = [&](Channels AffineInput::* list) {
    return std::ranges::any_of(inputs,
                               [&](const AffineInput& each) { return !(each.*list).empty(); });
  };
  if (seen == nullptr && !weights.are_read_by(Layer::Kind::dense) && !any_has(&AffineInput::gain))
    return;
  Channels factors = factors_for(module, weights, form, inputs, seen);
  const bool is_free = any_has(&AffineInput::gain) && any_has(&AffineInput::shift);
  if (!is_free && !any_has(&AffineInput::offset) &&
      std::ranges::max(factors) < least_spread * std::ranges::min(factors))
    return;
  made.recipe.balance = std::move(factors);
  made.inputs = std::move(inputs);
}

}  // namespace

Balanced balance(Module& module, const Weights& weights, Form form, const ChannelStatistics* seen) {
  Balanced made;
  Recipe& recipe = made.recipe;
  balance_inputs(module, weights, form, seen, made);
  for (const AffineInput& input : made.inputs) {
    if (!input.shift.empty() && std::ranges::count(recipe.shifts, input.shift) == 0)
      recipe.shifts.push_back(input.shift);
  }
  // The statistics are pooled, and so say nothing of layers that differ.
  const Channels shift = recipe.shifts.empty() ? Channels{} : recipe.shifts[0];
  const auto is_alike = [&](const AffineInput& each) { return !each.base || each.shift == shift; };
  if (seen == nullptr || !std::ranges::all_of(made.inputs, is_alike)) return made;
  recipe.means = seen->means;
  recipe.mean_squares = input_energies({.shift = shift}, seen, weights.channels());
  for (size_t i = 0; i < shift.size(); ++i) recipe.means[i] -= shift[i];
  for (size_t i = 0; i < recipe.balance.size(); ++i) {
    recipe.means[i] *= recipe.balance[i];
    recipe.mean_squares[i] *= recipe.balance[i] * recipe.balance[i];
  }
  return made;
}

}  // namespace shaper::quantize
