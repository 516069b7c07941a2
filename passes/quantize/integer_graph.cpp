#include "passes/quantize/integer_graph.h"

#include "ir/call_graph.h"
#include "passes/quantize/integer_patch.h"

namespace shaper::quantize {
namespace {

TensorType activation_type(Precision mode) {
  return mode == Precision::static_int16 ? TensorType::INT16 : TensorType::INT8;
}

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
    const Precision mode = item != nullptr ? item->mode : request_.mode_for(op);
    if (!needs_ranges(mode) || (item == nullptr && !reads_computed_floats(op))) return;
    if (item == nullptr && is_better_left(op, activations)) return;
    const TensorType type = activation_type(mode);
    std::string refusal(activations.objection_to(op));
    if (refusal == Activations::lacks_range && is_entry && (item != nullptr || !has_ranges_))
      refuse_uncalibrated(op);
    if (refusal.empty()) refusal = missing_kernel(op, type);
    const IntegerContext context{applier_, activations, weights_, type};
    if (refusal.empty())
      refusal = item != nullptr ? convert(*item, *layer, context) : convert(op, context);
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

  std::string convert(Operator op, const IntegerContext& context) {
    if (integer_form_of(op) == IntegerForm::layer)
      return "its weights are computed, sparse or blockwise";
    const auto build = [&](Patch& patch) {
      build_integer_operator(patch, context, op);
      return Tensor{};
    };
    return applier_.apply(op, build, Applier::Slow::allowed);
  }

  std::string convert(Item& item, const Layer& layer, const IntegerContext& context) {
    std::string refusal = item.outcome.reason;
    for (const Form form : item.candidates) {
      const Encoded* encoded = nullptr;
      const auto build = [&](Patch& patch) {
        Tensor weights;
        std::tie(weights, encoded) = build_integer_layer(patch, context, item, layer, form);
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
