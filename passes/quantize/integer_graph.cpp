#include "passes/quantize/integer_graph.h"

#include <cmath>
#include <list>

#include "ir/call_graph.h"
#include "passes/quantize/activations.h"

namespace shaper::quantize {
namespace {

/// XNNPACK fails to load a layer whose sums are this much coarser than its result.
constexpr float largest_multiplier = 256;
/// It leaves to slow kernels a sum with an operand this much finer than its result.
constexpr float finest_addend = 0x1p-9F;

TensorType activation_type(Precision mode) {
  return mode == Precision::static_int16 ? TensorType::INT16 : TensorType::INT8;
}

/// The integers that a tensor is the DEQUANTIZE of; or null.
Tensor integers_behind(Tensor x) {
  const Tensor from = x.producer(OpCode::DEQUANTIZE)[Role::input];
  return from && Grid::of(from) && !from.is_plain_constant() ? from : Tensor{};
}

/// The weights of static layers, encoded when they are first needed.
class StaticWeights {
 public:
  StaticWeights(Module& module, const Calibration& calibration)
      : module_(module), calibration_(calibration) {}

  /// Layers that share weights share the new ones, unless those are too fine for a bias.
  const Encoded& encoded(const Item& item, Form form, const std::vector<float>& least_scales) {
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

 private:
  Module& module_;
  const Calibration& calibration_;
  std::map<const Item*, std::list<Encoded>> encoded_;
};

/// The patch for one operator.
class IntegerPatch {
 public:
  IntegerPatch(Patch& patch, Applier& applier, const Activations& activations, Operator op,
               TensorType type)
      : patch_(patch),
        applier_(applier),
        activations_(activations),
        op_(op),
        form_(integer_form_of(op)),
        type_(type),
        operands_(op.operands()) {}

  void build() {
    if (form_ == IntegerForm::selects || form_ == IntegerForm::averages)
      return build_in_one_scale();
    const std::optional<Grid> result = result_grid();
    const bool is_sum = op_.is(OpCode::ADD) || op_.is(OpCode::SUB);
    // Kernels read the slopes as INT8, whatever the data is.
    if (const Tensor slopes = op_[Role::alpha]) {
      require(type_ == TensorType::INT8 || constant_behind(slopes), "its slopes are no constant");
      const RealRange range = *activations_.range_of(slopes, type_);
      const float peak = std::max(-range.min, range.max);
      if (type_ == TensorType::INT16)
        operands_[op_.slot(Role::alpha)] =
            integers(slopes, {.scale = std::max(peak, 0x1p-20F) / INT8_MAX});
    }
    for (Tensor& operand : operands_) {
      if (operand.is_float())
        operand = integers(operand, is_sum ? result->scale * finest_addend : 0);
    }
    if (result) return finish(*result);
    patch_.change(op_, operands_, op_.node().options);
  }

  /// For an operator with weights. Returns the new ones, and what they were made from.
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
    const TableType* options = info(op_.code()).options;
    const bool sets_option =
        type_ == TensorType::INT16 && options != nullptr && options->find(option) != nullptr;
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

class IntegerGraphs {
 public:
  IntegerGraphs(Applier& applier, Plan& plan, const Request& request,
                const Calibration& calibration)
      : applier_(applier),
        module_(applier.editor().module()),
        request_(request),
        calibration_(calibration),
        weights_(module_, calibration) {
    for (Item& item : plan) {
      for (const Layer& layer : item.weights.layers) layers_[layer.op.ref()] = {&item, &layer};
    }
  }

  FloatOperators run(const Listener& listener) {
    const CallGraph calls(module_);
    for (const GraphId graph : module_.graph_ids()) {
      module_[graph].sort();
      const std::vector<NodeId> schedule = module_[graph].schedule();
      has_ranges_ = std::ranges::any_of(module_[graph].values(), [](const Value& value) {
        return Quantization(value).range().has_value();
      });
      const Activations activations(module_, graph, calibration_);
      for (size_t done = 0; done < schedule.size(); ++done) {
        listener.advance("quantising", done, schedule.size());
        const Operator op(module_, {graph, schedule[done]});
        if (!op.node().erased) visit(op, activations, calls.is_exposed(graph));
      }
    }
    return std::move(left_);
  }

 private:
  void visit(Operator op, const Activations& activations, bool is_entry) {
    const auto found = layers_.find(op.ref());
    const auto [item, layer] = found == layers_.end() ? Place{} : found->second;
    const Request::Exception* exception = request_.exception_for(op);
    const Precision mode = item != nullptr        ? item->mode
                           : exception != nullptr ? exception->mode
                                                  : request_.mode;
    if (!needs_ranges(mode) || (item == nullptr && !reads_computed_floats(op))) return;
    if (item == nullptr && is_better_left(op, activations)) return;
    const TensorType type = activation_type(mode);
    std::string refusal(activations.objection_to(op));
    if (refusal == Activations::lacks_range && is_entry && (item != nullptr || !has_ranges_))
      refuse_uncalibrated(op);
    if (refusal.empty()) refusal = missing_kernel(op, type);
    if (refusal.empty())
      refusal = item != nullptr ? convert(*item, *layer, activations, type)
                                : convert(op, activations, type);
    if (refusal.empty()) return;
    if (item != nullptr) item->explain(refusal);
    if (!op.is(OpCode::QUANTIZE)) ++left_[refusal][info(op.code()).name];
  }

  static bool reads_computed_floats(Operator op) {
    return std::ranges::any_of(op.operands(),
                               [](Tensor x) { return x.is_float() && !constant_behind(x); });
  }

  /// Rounding floats only to move them, or to look at them, gains nothing.
  static bool is_better_left(Operator op, const Activations& activations) {
    const bool is_idle = op.has(Trait::moves) ? !activations.leads_to_integers(op)
                                              : integer_form_of(op) == IntegerForm::inspects;
    return is_idle &&
           std::ranges::none_of(op.operands(), [](Tensor x) { return !!integers_behind(x); });
  }

  /// Lowerings find other ways to move integers, but would compute in FLOAT32.
  [[nodiscard]] std::string missing_kernel(Operator op, TensorType type) const {
    const Target& target = applier_.editor().target();
    if (op.has(Trait::moves) || target.runtime().has(op.code(), type) ||
        (target.is_named() && target.has(op.code(), type)))
      return "";
    return fmt::format("{} has no kernel for it in {}", target.runtime().name(), name_of(type));
  }

  std::string convert(Operator op, const Activations& activations, TensorType type) {
    if (integer_form_of(op) == IntegerForm::layer)
      return "its weights are computed, sparse or blockwise";
    const auto build = [&](Patch& patch) {
      IntegerPatch(patch, applier_, activations, op, type).build();
      return Tensor{};
    };
    return applier_.apply(op, build, Applier::Slow::allowed);
  }

  std::string convert(Item& item, const Layer& layer, const Activations& activations,
                      TensorType type) {
    std::string refusal = item.outcome.reason;
    for (const Form form : item.candidates) {
      const Encoded* encoded = nullptr;
      const auto build = [&](Patch& patch) {
        Tensor weights;
        std::tie(weights, encoded) = IntegerPatch(patch, applier_, activations, layer.op, type)
                                         .build(weights_, item, layer, form);
        return weights;
      };
      refusal = applier_.apply(layer.op, build, Applier::Slow::allowed);
      if (!refusal.empty()) continue;
      item.note_encoded(*encoded);
      break;
    }
    return refusal;
  }

  [[noreturn]] void refuse_uncalibrated(Operator op) const {
    fail_at(locus_of(module_, op.ref()),
            "{}: a static mode needs the ranges of its input and result, and its graph has {}\n"
            "  hint: {}record them with: python -m circle_shaper calibrate MODEL SAMPLES.npz OUT",
            describe(module_, op.ref()), has_ranges_ ? "only those of other tensors" : "none",
            has_ranges_ ? "edits make tensors without ranges, so make those first, and then " : "");
  }

  using Place = std::pair<Item*, const Layer*>;

  Applier& applier_;
  Module& module_;
  const Request& request_;
  const Calibration& calibration_;
  StaticWeights weights_;
  std::map<NodeRef, Place> layers_;
  FloatOperators left_;
  bool has_ranges_ = false;  ///< Whether any tensor of the present graph has one.
};

}  // namespace

FloatOperators make_integer_graphs(Applier& applier, Plan& plan, const Request& request,
                                   const Calibration& calibration, const Listener& listener) {
  return IntegerGraphs(applier, plan, request, calibration).run(listener);
}

}  // namespace shaper::quantize
