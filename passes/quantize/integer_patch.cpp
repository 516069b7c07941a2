#include "passes/quantize/integer_patch.h"

#include <cmath>

namespace shaper::quantize {
namespace {

/// XNNPACK fails to load a layer whose sums are this much coarser than its result.
constexpr float largest_multiplier = 256;
/// It leaves to slow kernels a sum with an operand this much finer than its result.
constexpr float finest_addend = 0x1p-9F;

class IntegerPatch {
 public:
  IntegerPatch(Patch& patch, const IntegerContext& context, Operator op)
      : patch_(patch),
        applier_(context.applier),
        activations_(context.activations),
        op_(op),
        form_(integer_form_of(op)),
        type_(context.type),
        operands_(op.operands()) {}

  void build() {
    if (keeps_scale(form_)) return build_in_one_scale();
    const std::optional<Grid> result = result_grid();
    const bool is_sum = op_.is(OpCode::ADD) || op_.is(OpCode::SUB);
    // Kernels read the slopes as INT8, whatever the data is.
    if (const Tensor slopes = op_[Role::alpha]; slopes && type_ == TensorType::INT16) {
      const std::optional<RealRange> range = activations_.range_of(slopes, type_);
      require(range && constant_behind(slopes), "its slopes are no constant");
      const float peak = std::max({-range->min, range->max, 0x1p-20F});
      operands_[op_.slot(Role::alpha)] = integers(slopes, {.scale = peak / INT8_MAX});
    }
    for (Tensor& operand : operands_) {
      if (operand.is_float())
        operand = integers(operand, is_sum ? result->scale * finest_addend : 0);
    }
    if (result) return finish(*result);
    patch_.change(op_, operands_, op_.node().options);
  }

  std::pair<Tensor, const Encoded*> build(StaticWeights& all, const Item& item, const Layer& layer,
                                          Form form) {
    const Tensor old = constant_behind(layer.weights());
    if (layer.kind == Layer::Kind::lookup) {
      const Encoded& encoded = all.encoded(item, form, {});
      const Tensor table = operands_[layer.slot] = applier_.weights(patch_, old, encoded);
      finish(*Grid::of(table));
      return {table, &encoded};
    }
    const size_t slot =
        layer.kind == Layer::Kind::product ? op_.slot(Role::left) : op_.slot(Role::input);
    const Grid input = *Grid::of(operands_[slot] = integers(operands_[slot]));
    const Grid result = *result_grid();
    std::vector<double> bias(row_count(item.weights));
    if (op_[Role::bias]) {
      const auto reals = reals_in(op_[Role::bias]);
      require(reals && reals->size() == bias.size(), "its bias is no constant");
      bias = *reals;
    }
    const Encoded& encoded = all.encoded(item, form, least_weight_scales(bias, input, result));
    require(std::ranges::max(encoded.scales) * input.scale / result.scale < largest_multiplier,
            "its result is finer than its sums");
    const Tensor weights = operands_[layer.slot] = applier_.weights(patch_, old, encoded);
    if (op_[Role::bias]) set_bias(std::move(bias), input, encoded);
    finish(result);
    return {weights, &encoded};
  }

 private:
  [[nodiscard]] Encoding encoding_of(const Grid& grid) const {
    return {grid.type,
            Quantization::make(patch_.module().storage, {grid.scale}, {grid.zero_point})};
  }

  [[nodiscard]] Grid grid_for(Tensor x, float least_scale = 0) const {
    const std::optional<RealRange> range = activations_.range_of(x, type_);
    require(range.has_value(), Activations::lacks_range);
    return Grid::covering(*range, type_, least_scale);
  }

  [[nodiscard]] std::optional<Grid> result_grid() const {
    if (form_ == IntegerForm::inspects) return std::nullopt;
    return form_ == IntegerForm::bounded ? Grid::set_by(op_, type_) : grid_for(op_.result());
  }

  /// In the scale that it has, if any. `least_scale` is for a constant.
  [[nodiscard]] Grid own_grid(Tensor x, float least_scale = 0) const {
    const Tensor present = integers_behind(x);
    if (present && present.type() == type_) return *Grid::of(present);
    return grid_for(x, constant_behind(x) ? least_scale : 0);
  }
  Tensor integers(Tensor x, float least_scale = 0) { return integers(x, own_grid(x, least_scale)); }

  Tensor integers(Tensor x, const Grid& grid) {
    const Tensor present = integers_behind(x);
    if (present && Grid::of(present) == grid) return present;
    const Applier::Key key{Applier::Use::integers, x.id().index(),
                           std::bit_cast<uint32_t>(grid.scale),
                           static_cast<size_t>(grid.zero_point * 2) + byte_width(grid.type)};
    return applier_.shared(patch_, key, [&] {
      auto reals = reals_in(x);
      if (!reals)
        return patch_.op(OpCode::QUANTIZE, {present ? present : x}, {}, encoding_of(grid));
      const RealRange range = grid.range();
      for (double& real : *reals) real = std::clamp<double>(real, range.min, range.max);
      const Tensor made = patch_.numbers(encoding_of(grid), x.dims(), *reals);
      applier_.succeed(x, made);
      return made;
    });
  }

  void build_in_one_scale() {
    const bool passes_on = std::ranges::count_if(operands_, &Tensor::is_float) == 1;
    const Tensor first = *std::ranges::find_if(operands_, &Tensor::is_float);
    const Grid grid = passes_on || pads_for_maximum(op_) ? own_grid(first) : grid_for(op_.result());
    for (Tensor& operand : operands_) {
      if (operand.is_float()) operand = integers(operand, grid);
    }
    finish(grid);
  }

  /// A scale near zero, as of a dead filter, would leave no room for the bias in its integers, or
  /// make the kernel's multiplier vanish.
  [[nodiscard]] std::vector<float> least_weight_scales(const std::vector<double>& bias,
                                                       const Grid& input,
                                                       const Grid& result) const {
    const double bias_steps = type_ == TensorType::INT16 ? 0x1p37 : 0x1p29;
    std::vector<float> scales;
    for (const double each : bias) {
      require(std::isfinite(each), "its bias is not finite");
      scales.push_back(static_cast<float>(
          std::max(std::abs(each) / bias_steps, result.scale * 0x1p-24) / input.scale));
    }
    return scales;
  }

  void set_bias(std::vector<double> bias, const Grid& input, const Encoded& weights) {
    const Tensor old = op_[Role::bias];
    std::ranges::transform(bias, weights.mean_errors, bias.begin(), std::minus());
    std::vector<float> scales = weights.scales;
    for (float& scale : scales) scale *= input.scale;
    const Encoding encoding(
        type_ == TensorType::INT16 ? TensorType::INT64 : TensorType::INT32,
        Quantization::make(patch_.module().storage, scales, std::vector<int64_t>(scales.size())));
    const Tensor made = patch_.numbers(encoding, {std::ssize(bias)}, bias);
    operands_[op_.slot(Role::bias)] = made;
    applier_.succeed(old, made);
  }

  void finish(const Grid& grid) {
    // By default, a sum of INT16 takes only scales that are powers of two.
    constexpr std::string_view option = "pot_scale_int16";
    const bool sets_option = type_ == TensorType::INT16 && has_option(op_, option);
    const Tensors results =
        patch_.op(op_.code(), operands_,
                  sets_option ? patch_.with_option(op_, option, 0) : op_.node().options,
                  encoding_of(grid), op_.node().results.size());
    for (size_t index = 0; index < results.size(); ++index) {
      patch_.replace(op_.result(index), patch_.op(OpCode::DEQUANTIZE, {results[index]}));
      applier_.succeed(op_.result(index), results[index]);
    }
  }

  Patch& patch_;
  Applier& applier_;
  const Activations& activations_;
  Operator op_;
  IntegerForm form_;
  TensorType type_;
  Tensors operands_;
};

}  // namespace

Tensor integers_behind(Tensor x) {
  const Tensor from = x.producer(OpCode::DEQUANTIZE)[Role::input];
  return from && Grid::of(from) && !from.is_plain_constant() ? from : Tensor{};
}

const Encoded& StaticWeights::encoded(const Item& item, Form form,
                                      const std::vector<float>& least_scales) {
  std::list<Encoded>& known = encoded_[&item];
  const auto suits = [&](const Encoded& each) {
    for (size_t row = 0; row < least_scales.size() && each.form == form; ++row) {
      if (each.scales[row % each.scales.size()] < least_scales[row] / 2) return false;
    }
    return each.form == form;
  };
  if (const auto found = std::ranges::find_if(known, suits); found != known.end()) return *found;
  const ChannelStatistics* seen = calibration_.find(item.weights);
  const Recipe recipe{.means = seen != nullptr ? seen->means : std::vector<float>{},
                      .least_scales = least_scales};
  return known.emplace_back(*encode(module_, item.weights, form, recipe));
}

void build_integer_operator(Patch& patch, const IntegerContext& context, Operator op) {
  IntegerPatch(patch, context, op).build();
}

std::pair<Tensor, const Encoded*> build_integer_layer(Patch& patch, const IntegerContext& context,
                                                      const Item& item, const Layer& layer,
                                                      Form form) {
  return IntegerPatch(patch, context, layer.op).build(context.weights, item, layer, form);
}

}  // namespace shaper::quantize
