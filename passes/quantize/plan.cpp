#include "passes/quantize/plan.h"

#include "ir/lookup.h"
#include "passes/quantize/row_coder.h"

namespace shaper::quantize {
namespace {

/// XNNPACK has no depthwise kernel for FLOAT32 data and INT8 weights. Above this many taps it has
/// no fast one for FLOAT32 weights either, and LiteRT's own for INT8 weights is the faster.
constexpr size_t most_fast_depthwise_taps = 25;
/// Layers below this many weights stay as they are, the smallest first, up to this share of all.
constexpr size_t small_layer = 4096;
constexpr size_t small_layers_share = 50;
constexpr size_t most_image_channels = 4;
constexpr size_t image_layer_share = 10;
constexpr std::string_view quantized_already = "it is quantised already";

bool is_named(const Module& module, Tensor tensor, const std::string& glob) {
  if (!tensor) return false;
  const std::string_view port = module.directory().port_name(tensor.ref());
  return (!tensor.value().name.empty() && matches_glob(glob, tensor.value().name)) ||
         (!port.empty() && matches_glob(glob, port)) ||
         (tensor.ref().graph.index() == 0 && glob == fmt::format("#{}", tensor.id().index()));
}

bool takes_blocks(const Weights& weights) {
  const bool is_matrix =
      weights.are_read_by(Layer::Kind::dense) || weights.are_read_by(Layer::Kind::lookup);
  return is_matrix && !weights.are_read_by(Layer::Kind::product) &&
         weights.channels() % block_size == 0;
}

void list_candidates(Item& item) {
  using enum Layer::Kind;
  const Weights& weights = item.weights;
  const Layer::Kind kind = weights.layers[0].kind;
  const bool is_static = needs_ranges(item.mode);
  if (item.mode == Precision::float32) return item.explain("--quantize_skip names it");
  if (weights.has_other_readers && !is_static)
    return item.explain("an operator that needs it as it is shares it");
  if (item.mode == Precision::float16) {
    if (!weights.stored.is_float()) return item.explain(quantized_already);
    item.candidates = {Form::halves};
    return;
  }
  if (!is_static && weights.stored.buffer().size() < weights.count())
    return item.explain(quantized_already);
  if (weights.are_read_by(other)) return item.explain("its operator is not quantised");
  if (item.mode == Precision::int4 && takes_blocks(weights)) {
    item.candidates.push_back(Form::blocks);
  } else if (item.mode == Precision::int4) {
    item.explain(fmt::format("only a dense layer or a table whose rows divide by {} takes blocks",
                             block_size));
  }
  if (!weights.are_read_by(product) && !(is_static && weights.are_read_by(lookup)))
    item.candidates.push_back(Form::rows);
  if (kind != depthwise || is_static) item.candidates.push_back(Form::one_scale);
}

void leave(Item& item, std::string_view reason) {
  if (item.candidates.empty()) return;
  item.candidates.clear();
  item.outcome.reason = reason;
}

/// Quantising the data at run time has a price in error and time, which these layers do not earn.
void leave_unrewarding_layers(std::vector<Item*> items, size_t all_weights) {
  std::ranges::stable_sort(items, {}, [](const Item* item) { return item->weights.count(); });
  size_t small_left = all_weights / small_layers_share;
  for (Item* item : items) {
    const Weights& weights = item->weights;
    const Layer::Kind kind = weights.layers[0].kind;
    if (kind == Layer::Kind::depthwise) {
      if (weights.count() / weights.channels() <= most_fast_depthwise_taps)
        leave(*item, "a depthwise layer would be slower");
    } else if (kind == Layer::Kind::convolution && weights.channels() <= most_image_channels &&
               weights.count() <= all_weights / image_layer_share) {
      leave(*item, "it reads an image, and has few weights");
    } else if (weights.count() < small_layer && weights.count() <= small_left) {
      small_left -= weights.count();
      leave(*item, "it is among the smallest layers");
    }
  }
}

/// Without the operator's index, which later edits change. A tensor's index is marked as one.
std::string describe_layer(const Module& module, Operator op) {
  const std::string result = describe(module[op.ref().graph], op.result().id());
  return fmt::format("{} {}{}", info(op.code()).name,
                     result.starts_with('#') ? "making tensor " : "", result);
}

}  // namespace

const Request::Exception* Request::exception_for(Operator op) const {
  for (const Exception& each : exceptions | std::views::reverse) {
    const auto matches = [&](Tensor tensor) { return is_named(op.module(), tensor, each.glob); };
    const auto is_such_constant = [&](Tensor operand) {
      const Operator widening = operand.producer(OpCode::DEQUANTIZE);
      const Tensor stored = widening ? widening[Role::input] : operand;
      return stored && is_constant(op.module(), stored.value()) &&
             known_shape(stored.value()).value_or(Dims{}).size() >= 2 &&
             (matches(operand) || matches(stored));
    };
    if (std::ranges::any_of(op.results(), matches) ||
        std::ranges::any_of(op.operands(), is_such_constant))
      return &each;
  }
  return nullptr;
}

void Item::note_encoded(const Encoded& encoded) {
  outcome.type = type_of(encoded.form);
  outcome.bytes = bytes_in(encoded.form, weights);
  outcome.decibels = encoded.decibels;
}

Plan make_plan(const Module& module, const Request& request) {
  Plan plan;
  std::vector<size_t> left_to_us;
  size_t all_weights = 0;
  for (Weights& weights : find_weights(module)) {
    const Request::Exception* exception = nullptr;
    for (const Layer& layer : weights.layers)
      exception = std::max(exception, request.exception_for(layer.op), std::less<>());
    const Operator first = weights.layers[0].op;
    const uint64_t bytes = bytes_in(Form::unchanged, weights);
    const QuantizedWeights outcome{.name = std::string(weights.stored.value().name),
                                   .layer = describe_layer(module, first),
                                   .layers = weights.layers.size(),
                                   .type = weights.stored.type(),
                                   .bytes_before = bytes,
                                   .bytes = bytes};
    all_weights += weights.count();
    Item& item = plan.emplace_back(Item{.weights = std::move(weights),
                                        .mode = exception ? exception->mode : request.mode,
                                        .outcome = outcome});
    list_candidates(item);
    if (needs_ranges(item.mode)) continue;
    const auto saves_nothing = [&](Form form) {
      return bytes_in(form, item.weights) >= bytes || type_of(form) == outcome.type;
    };
    if (!item.candidates.empty() && std::ranges::all_of(item.candidates, saves_nothing))
      leave(item,
            outcome.type == TensorType::FLOAT32 ? "it would be no smaller" : quantized_already);
    std::erase_if(item.candidates, saves_nothing);
    if (exception == nullptr && item.mode != Precision::float16)
      left_to_us.push_back(plan.size() - 1);
  }
  std::vector<Item*> items;
  for (const size_t index : left_to_us) items.push_back(&plan[index]);
  leave_unrewarding_layers(std::move(items), all_weights);
  return plan;
}

}  // namespace shaper::quantize
