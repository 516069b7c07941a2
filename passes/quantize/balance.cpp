#include "passes/quantize/balance.h"

#include <cmath>
#include <numeric>

#include "passes/analysis/movement.h"
#include "passes/quantize/knob.h"

namespace shaper::quantize {
namespace {

using Channels = std::vector<float>;

/// Sizes are held within this factor of their median, as a dead channel says nothing.
constexpr float widest_spread = 30;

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

AffineInput affine_input_of(const Layer& layer, const Weights& weights) {
  AffineInput input{.base = layer.input()};
  // Where a window hangs over the edge, there is no shift.
  const bool is_pointwise = row_count(weights) * weights.channels() == weights.count();
  if (is_pointwise && has_constant_bias(layer))
    input.shift = peel(OpCode::ADD, input.base, weights.channels());
  input.gain = peel(OpCode::MUL, input.base, weights.channels());
  return input;
}

/// The gain of a norm that is one operator, and so cannot take the factors in.
std::optional<Channels> inner_gain(Tensor x, size_t channels) {
  while (keeps_channels(x.producer())) x = x.producer()[Role::input];
  const Operator op = x.producer();
  const bool is_norm = op.is(OpCode::RMS_NORM) ||
                       (op.is(OpCode::STABLEHLO_COMPOSITE) &&
                        text_of(op.options<schema::StableHLOCompositeOptions>().name()) == "odml.rms_norm");
  return is_norm && op.operand(1) ? channel_constant(op.operand(1), channels) : std::nullopt;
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
  for (const Channels& gain : {input.gain, inner_gain(input.base, channels).value_or(Channels{})}) {
    for (size_t i = 0; i < gain.size(); ++i) energies[i] *= gain[i] * gain[i];
  }
  return energies;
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

/// The noise of quantising both sides, up to a factor. Each side's steps follow its largest
/// element, and reach the result through all of the other side.
float expected_noise(const Channels& inputs, const Channels& weights, const Channels& factors) {
  struct Side {
    float energy = 0;
    float peak = 0;
    void add(float size) {
      energy += size * size;
      peak += size * size * size * size * size * size * size * size;
    }
    [[nodiscard]] float range() const { return std::sqrt(std::sqrt(peak)); }
  };
  Side data;
  Side rows;
  for (size_t i = 0; i < factors.size(); ++i) {
    data.add(inputs[i] * factors[i]);
    rows.add(weights[i] / factors[i]);
  }
  return data.range() * rows.energy + rows.range() * data.energy;
}

class Balancer {
 public:
  Balancer(Module& module, const Plan& plan, const Calibration& calibration)
      : module_(module), plan_(plan), all_(plan.size()), seen_(plan.size()) {
    for (size_t index = 0; index < plan.size(); ++index) {
      const Item& item = plan[index];
      all_[index].group = index;
      if (type_of(item.form) != TensorType::INT8 && item.form != Form::blocks) continue;
      seen_[index] = calibration.find(item.weights);
      const auto takes_factors = [](const Layer& layer) {
        return layer.kind == Layer::Kind::lookup || layer.mixes_all_channels();
      };
      if (!std::ranges::all_of(item.weights.layers, takes_factors)) continue;
      for (const Layer& layer : item.weights.layers) {
        all_[index].inputs.push_back(layer.kind == Layer::Kind::lookup
                                         ? AffineInput{}
                                         : affine_input_of(layer, item.weights));
      }
    }
  }

  std::vector<Balanced> run() {
    for (const std::vector<size_t>& group : groups()) {
      const Channels factors = factors_for(group);
      for (const size_t index : group) {
        Balanced& own = all_[index];
        own.recipe.balance = factors;
        if (factors.empty()) own.inputs.clear();
      }
    }
    for (size_t index = 0; index < all_.size(); ++index) complete_recipe(index);
    return std::move(all_);
  }

 private:
  size_t root_of(size_t index) {
    while (all_[index].group != index) index = all_[index].group = all_[all_[index].group].group;
    return index;
  }

  /// Layers with one input, such as those for queries, keys and values, share one MUL.
  std::vector<std::vector<size_t>> groups() {
    std::map<ValueRef, size_t> first_readers;
    for (size_t index = 0; index < all_.size(); ++index) {
      for (size_t i = 0; i < all_[index].inputs.size(); ++i) {
        if (!all_[index].inputs[i].base || K(GROUP, 0) == 0) continue;
        const ValueRef input = plan_[index].weights.layers[i].input().ref();
        const size_t other = root_of(first_readers.try_emplace(input, index).first->second);
        all_[root_of(index)].group = other;
      }
    }
    std::vector<std::vector<size_t>> members(all_.size());
    for (size_t index = 0; index < all_.size(); ++index) {
      all_[index].group = root_of(index);
      if (!all_[index].inputs.empty()) members[all_[index].group].push_back(index);
    }
    std::erase_if(members, [](const auto& each) { return each.empty(); });
    return members;
  }

  /// None if they would gain too little for their MUL.
  Channels factors_for(const std::vector<size_t>& group) {
    const size_t channels = plan_[group[0]].weights.channels();
    Channels inputs(channels);
    bool is_informed = false;
    bool has_gain = false;
    bool has_shift = false;
    bool has_dense = false;
    bool has_blocks = false;
    for (const size_t index : group) {
      is_informed |= seen_[index] != nullptr;
      has_dense |= plan_[index].weights.are_read_by(Layer::Kind::dense);
      has_blocks |= plan_[index].form == Form::blocks;
      for (const AffineInput& input : all_[index].inputs) {
        if (!input.base) continue;
        has_gain |= !input.gain.empty();
        has_shift |= !input.shift.empty();
        std::ranges::transform(inputs, input_energies(input, seen_[index], channels), inputs.begin(),
                               std::plus());
      }
    }
    if (!is_informed && !has_dense && !(has_gain && K(CONVGAIN, 1) > 0)) return {};

    {
      const auto& w = plan_[group[0]].weights;
      const int cls = w.are_read_by(Layer::Kind::lookup) ? 1 : channels > row_count(w) && channels > 1000 ? 2 : plan_[group[0]].outcome.layer.find("o_proj") != std::string::npos ? 4 : 8;
      if ((int(K(CLS, 15)) & cls) == 0) return {};
    }
    Channels weights(channels);
    for (const size_t index : group) {
      std::ranges::transform(weights, column_energies(module_, plan_[index].weights),
                             weights.begin(), std::plus());
    }
    inputs = relative_sizes(std::move(inputs));
    weights = relative_sizes(std::move(weights));
    // Where the inputs' sizes are a guess, loud inputs are taken to have quiet weights. Roots round
    // alike everywhere, as `pow` does not.
    Channels factors(channels);
    for (size_t i = 0; i < channels; ++i) {
      const float root = std::sqrt(weights[i] / inputs[i]);
      factors[i] = is_informed || has_blocks ? root : root * std::sqrt(root);
      if (K(HPOW, -1) >= 0 && plan_[group[0]].weights.are_read_by(Layer::Kind::lookup)) factors[i] = std::pow(weights[i], K(HW, -1) >= 0 ? K(HW, -1) : K(HPOW, -1)) / std::pow(inputs[i], K(HPOW, -1));
      else if (K(POW, 0) > 0) factors[i] = std::pow(weights[i] / inputs[i], K(POW, 0));
    }
    const float gain = expected_noise(inputs, weights, Channels(channels, 1)) /
                       expected_noise(inputs, weights, factors);
    if (K(V, 0) > 0) fmt::print(stderr, "{} gain {:.2f}/{:.1f}\n", plan_[group[0]].outcome.layer.substr(0, 8), gain, std::ranges::max(factors)/std::ranges::min(factors));
    const auto [least, most] = std::ranges::minmax(factors);
    if (K(SPREAD, 1.5) > 0) return most / least > K(SPREAD, 1.5) || (has_gain && has_shift) ? factors : Channels{};
    return gain > K(GAIN, 1.05) || (has_gain && has_shift) ? factors : Channels{};
  }

  void complete_recipe(size_t index) {
    Balanced& own = all_[index];
    Recipe& recipe = own.recipe;
    for (const AffineInput& input : own.inputs) {
      if (!input.shift.empty() && std::ranges::count(recipe.shifts, input.shift) == 0)
        recipe.shifts.push_back(input.shift);
    }
    const ChannelStatistics* seen = seen_[index];
    // The statistics are pooled, and so say nothing of layers that differ.
    const Channels shift = recipe.shifts.empty() ? Channels{} : recipe.shifts[0];
    const auto is_alike = [&](const AffineInput& each) { return !each.base || each.shift == shift; };
    if (seen == nullptr || !std::ranges::all_of(own.inputs, is_alike)) return;
    recipe.means = seen->means;
    recipe.mean_squares = input_energies({.shift = shift}, seen, seen->means.size());
    for (size_t i = 0; i < shift.size(); ++i) recipe.means[i] -= shift[i];
    for (size_t i = 0; i < recipe.balance.size(); ++i) {
      recipe.means[i] *= recipe.balance[i];
      recipe.mean_squares[i] *= recipe.balance[i] * recipe.balance[i];
    }
  }

  Module& module_;
  const Plan& plan_;
  std::vector<Balanced> all_;
  std::vector<const ChannelStatistics*> seen_;
};

}  // namespace

std::vector<Balanced> balance(Module& module, const Plan& plan, const Calibration& calibration) {
  return Balancer(module, plan, calibration).run();
}

}  // namespace shaper::quantize
