#include "passes/evaluate/evaluator.h"

#include <algorithm>

#include "ir/tensor/quantization.h"
#include "passes/evaluate/known_tensor.h"
#include "passes/evaluate/layers.h"
#include "passes/evaluate/real_encoding.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/reals.h"

namespace shaper {
namespace {

using enum OpCode;
using kernels::RealEncoding;

/// What one element costs in a rule, and in a plain loop.
constexpr double steps_per_ruled_element = 64;
constexpr double steps_per_plain_element = 16;

/// 0 for a tensor that is omitted.
size_t elements_in(Tensor tensor) {
  return tensor ? static_cast<size_t>(element_count(tensor.shape()).offset()) : 0;
}

double amount_in(Tensor tensor) { return static_cast<double>(elements_in(tensor)); }

bool is_quantized_integer(const Value& value) {
  return value.is_quantized() && value.fact.type != TensorType::FLOAT32;
}

bool holds_reals(const Value& value) {
  using enum TensorType;
  const TensorType type = value.fact.type;
  return type == FLOAT32 || type == FLOAT16 || type == BFLOAT16 || value.is_quantized();
}

/// Whether a quantised kernel converts between the scales of its tensors.
bool rescales(Operator op) {
  constexpr std::array codes{ABS,
                             ADD,
                             ARG_MAX,
                             ARG_MIN,
                             BATCH_MATMUL,
                             CONCATENATION,
                             CONV_2D,
                             DEQUANTIZE,
                             DIV,
                             ELU,
                             EXP,
                             FULLY_CONNECTED,
                             GELU,
                             HARD_SWISH,
                             LOG,
                             LEAKY_RELU,
                             L2_NORMALIZATION,
                             LOGISTIC,
                             MEAN,
                             LOG_SOFTMAX,
                             MUL,
                             PRELU,
                             QUANTIZE,
                             DEPTHWISE_CONV_2D,
                             RELU,
                             RELU6,
                             RSQRT,
                             RELU_0_TO_1,
                             RELU_N1_TO_1,
                             SQUARED_DIFFERENCE,
                             SOFTMAX,
                             SQRT,
                             SUB,
                             SUM,
                             TANH,
                             TRANSPOSE_CONV};
  return std::ranges::count(codes, op.code()) > 0 || info(op.code()).family == Family::Comparison;
}

/// Whether computing on real numbers gives what the kernel does on their encodings.
bool computes_on_reals(Operator op) {
  std::vector<Tensor> tensors = op.operands();
  tensors.push_back(op.result());
  std::erase_if(tensors, [](Tensor tensor) { return !tensor || !holds_reals(tensor.value()); });
  const auto is_quantized = [](Tensor tensor) { return is_quantized_integer(tensor.value()); };
  if (std::ranges::none_of(tensors, is_quantized) || op.is(QUANTIZE) || op.is(DEQUANTIZE))
    return true;
  // A hybrid kernel quantises its input on the fly, which is more than rounding.
  const auto is_plain = [&](Tensor tensor) { return tensor && !is_quantized(tensor); };
  if (std::ranges::any_of(tensors, is_plain) || is_plain(op[Role::bias]) ||
      is_plain(op[Role::left]) || is_plain(op[Role::right]))
    return false;
  // Wider integers are added as they are.
  if (is_quantized(op.result()) && byte_width(op.result().type()) > 2) return false;
  if (rescales(op)) return true;
  const Family family = info(op.code()).family;
  return (op.is(MAXIMUM) || op.is(MINIMUM) || op.is(REDUCE_MAX) || op.is(REDUCE_MIN) ||
          family == Family::Pool || family == Family::Resize) &&
         std::ranges::all_of(tensors, [&](Tensor each) { return same_encoding(each, tensors[0]); });
}

/// Null for a type that an Element cannot hold.
ElementReader number_reader(const KnownTensor& known) {
  const Tensor stored = known.stored();
  const TensorType type = stored.type();
  if (holds_reals(stored.value())) {
    auto encoding = RealEncoding::of(stored);
    if (!encoding) return nullptr;
    return [known, stored, encoding = std::move(*encoding), data = Bytes{}](size_t place) mutable {
      if (data.empty()) data = stored.data();
      return values::real(static_cast<float>(encoding.read(data, known.stored_place(place))));
    };
  }
  if (!integer_range(type)) return nullptr;
  return [known, stored, type, data = Bytes{}](size_t place) mutable {
    if (data.empty()) data = stored.data();
    return Element{.dim = load_integer(type, &data[known.stored_place(place) * byte_width(type)])};
  };
}

/// Stores an element at a place of a result. False if it is unknown, or cannot be stored.
using ElementWriter = std::function<bool(std::span<uint8_t>, size_t, Element)>;

ElementWriter number_writer(Tensor result) {
  const TensorType type = result.type();
  if (holds_reals(result.value())) {
    auto encoding = RealEncoding::of(result);
    if (!encoding) return nullptr;
    return [encoding = std::move(*encoding)](std::span<uint8_t> data, size_t place, Element x) {
      const auto number = values::real_number(x);
      return number && encoding.write(data, place, *number);
    };
  }
  if (!integer_range(type)) return nullptr;
  return [type](std::span<uint8_t> data, size_t place, Element x) {
    if (x.dim.is_number()) store_integer(type, &data[place * byte_width(type)], x.dim.offset());
    return x.dim.is_number();
  };
}

class Evaluator final : public Evaluation {
 public:
  Evaluator(Rule& rule, Operator op, const Allowance& allow)
      : rule_(rule), op_(op), allow_(allow), results_(op.node().results.size()) {}

  /// False if an operand is not known.
  bool find_operands() {
    for (const Tensor operand : op_.operands()) {
      const auto known = operand ? KnownTensor::of(operand) : KnownTensor{};
      if (!known) return false;
      operands_.push_back(*known);
      readers_.push_back(operand ? number_reader(*known) : nullptr);
    }
    return true;
  }

  /// Whether all elements that are moved are stored in the encoding of the results.
  [[nodiscard]] bool keeps_encoding() const {
    const Tensor result = op_.result();
    for (size_t slot = 0; slot < operands_.size(); ++slot) {
      const Tensor stored = operands_[slot].stored();
      if (!stored || !is_moved(op_, slot) || same_encoding(stored, result)) continue;
      if (!op_.is(TRANSPOSE) || stored.type() != result.type() ||
          !Quantization(stored.value()).is_per_axis() ||
          !Quantization(result.value()).is_per_axis())
        return false;
    }
    return (op_.is(TRANSPOSE) || result.is_uniformly_encoded()) &&
           !Quantization(result.value()).details() &&
           std::ranges::all_of(op_.node().results, [&](ValueId id) {
             return same_encoding({op_.module(), {op_.ref().graph, id}}, result);
           });
  }

  /// The rule gets a number for each place of each moved operand. Its own zeros stay 0.
  std::optional<ResultData> move(Tensor encoded_like) {
    bits_ = kernels::bit_width(encoded_like.type());
    const size_t slots = operands_.size();
    std::vector<Bytes> sources(slots);
    for (size_t slot = 0; slot < slots; ++slot) {
      if (!op_.operand(slot) || !is_moved(op_, slot)) continue;
      readers_[slot] = [slot, slots](size_t place) {
        return Element{.dim = static_cast<int64_t>(1 + place * slots + slot)};
      };
    }
    const auto encoding = RealEncoding::of(encoded_like);
    writer_ = [&](std::span<uint8_t> data, size_t place, Element x) {
      if (!x.dim.is_number()) return false;
      if (x.dim == 0 || x.scale == 0) return !encoding || encoding->write(data, place, 0);
      const auto number = static_cast<size_t>(x.dim.offset() - 1);
      const KnownTensor& source = operands_[number % slots];
      Bytes& from = sources[number % slots];
      if (from.empty()) from = source.stored().data();
      kernels::copy_element(bits_, from, source.stored_place(number / slots), data, place);
      return true;
    };
    return bits_ == 0 ? std::nullopt : run_rule();
  }

  std::optional<ResultData> compute() {
    if (!computes_on_reals(op_)) return std::nullopt;
    for (size_t slot = 0; slot < operands_.size(); ++slot) {
      if (op_.operand(slot) && !readers_[slot]) return std::nullopt;
    }
    const Tensor first = op_.result();
    bits_ = kernels::bit_width(first.type());
    writer_ = number_writer(first);
    if (!writer_ || bits_ < 8) return std::nullopt;
    if (op_.is(QUANTIZE) || op_.is(DEQUANTIZE)) return convert();
    const auto is_empty = [](Tensor tensor) { return tensor && elements_in(tensor) == 0; };
    const bool has_layer = results_.size() == 1 && holds_reals(first.value()) && !is_empty(first) &&
                           std::ranges::none_of(op_.operands(), is_empty);
    const auto layer = has_layer ? kernels::layer_of(op_) : std::nullopt;
    return layer ? run_layer(*layer) : run_rule();
  }

  [[nodiscard]] TensorType type_of(const Value& value) const override {
    return holds_reals(value) ? TensorType::FLOAT32 : value.fact.type;
  }

  [[nodiscard]] View operand(size_t slot) const override {
    return readers_[slot] ? View::of(readers_[slot], *op_.operand(slot).shape()) : View{};
  }

  void result(size_t index, const std::function<Element(const Index&)>& at) override {
    const Tensor tensor = op_.result(index);
    const Index sizes = View(nullptr, *tensor.shape()).sizes();
    if (!is_allowed_) {
      // An operator that the rule cannot compute at all must not use up the budget.
      const bool is_cheap = steps_per_element() < most_steps_tried;
      if (is_cheap && elements_in(tensor) > 0 && at(Index(sizes.size(), 0)).dim.is_unknown())
        return;
      is_allowed_ = allow_(rule_steps());
    }
    if (!*is_allowed_) return;
    const auto data = allocate(tensor);
    size_t place = 0;
    bool is_whole = true;
    for_each_index(sizes,
                   [&](const Index& i) { is_whole = is_whole && writer_(data, place++, at(i)); });
    if (is_whole) results_[index] = data;
  }

 private:
  static constexpr double most_steps_tried = 65536;

  [[nodiscard]] std::span<uint8_t> allocate(Tensor result) const {
    return rule_.module().storage.allocate((elements_in(result) * bits_ + 7) / 8);
  }

  [[nodiscard]] double operand_amount() const {
    double amount = 0;
    for (const Tensor each : op_.operands()) amount += amount_in(each);
    return amount;
  }

  [[nodiscard]] double result_amount() const {
    double amount = 0;
    for (size_t i = 0; i < results_.size(); ++i) amount += amount_in(op_.result(i));
    return amount;
  }

  /// Most rules look at one element of each operand.
  [[nodiscard]] double steps_per_element() const {
    const Family family = info(op_.code()).family;
    double looks = 1;
    if (family == Family::Reduction || family == Family::ArgExtreme)
      looks += operand_amount() / std::max(result_amount(), 1.0);
    if (family == Family::Segments || op_.is(SEGMENT_SUM)) looks += amount_in(op_[Role::ids]);
    if (op_.is(SCATTER_ND)) looks += amount_in(op_[Role::indices]);
    if (op_.is(ADD_N) || op_.is(CUMSUM)) looks += static_cast<double>(operands_.size());
    return steps_per_ruled_element * looks + static_cast<double>(operands_.size());
  }

  [[nodiscard]] double rule_steps() const { return steps_per_element() * result_amount(); }

  std::optional<ResultData> run_rule() {
    try {
      rule_.evaluate(op_.ref(), *this);
    } catch (const NodeFault&) {
      // With all elements to look at, a rule may find an index that the runtime will refuse.
      return std::nullopt;
    }
    const auto is_missing = [](Bytes data) { return data.data() == nullptr; };
    return std::ranges::any_of(results_, is_missing) ? std::nullopt : std::optional(results_);
  }

  std::optional<ResultData> write_all(const ElementReader& element) {
    const auto data = allocate(op_.result());
    const size_t count = elements_in(op_.result());
    for (size_t place = 0; place < count; ++place) {
      if (!writer_(data, place, element(place))) return std::nullopt;
    }
    return ResultData{data};
  }

  std::optional<ResultData> convert() {
    if (!holds_reals(op_.operand(0).value()) || !holds_reals(op_.result().value()) ||
        !allow_(steps_per_plain_element * result_amount()))
      return std::nullopt;
    return write_all(readers_[0]);
  }

  std::optional<ResultData> run_layer(const kernels::Layer& layer) {
    if (!allow_(result_amount() * (layer.terms + steps_per_plain_element) +
                operand_amount() * steps_per_plain_element))
      return std::nullopt;
    std::vector<kernels::Reals> reals(operands_.size());
    for (size_t slot = 0; slot < reals.size(); ++slot) {
      reals[slot].resize(elements_in(op_.operand(slot)));
      for (size_t place = 0; place < reals[slot].size(); ++place)
        reals[slot][place] = *values::real_number(readers_[slot](place));
    }
    kernels::Reals sums(elements_in(op_.result()));
    layer.compute(op_, reals, sums);
    const Activation activation = op_.activation();
    return write_all([&](size_t place) {
      return values::activate(activation, TensorType::FLOAT32,
                              values::real(static_cast<float>(sums[place])));
    });
  }

  Rule& rule_;
  Operator op_;
  const Allowance& allow_;
  std::vector<KnownTensor> operands_;
  std::vector<ElementReader> readers_;
  ElementWriter writer_;
  size_t bits_ = 0;  ///< Of each element of the results.
  std::optional<bool> is_allowed_;
  ResultData results_;
};

/// Whether the operator is a function of its operands, whose rule stores nothing.
bool is_evaluable(Operator op) {
  if (op.is(CUSTOM)) return tensorflow_name(op.node()) == "AddV2" && op.node().operands.size() == 2;
  return !info(op.code()).calls_subgraphs && !op.has(Trait::opaque) && !op.node().touches_state &&
         !op.node().operands.empty() && !op.node().results.empty();
}

}  // namespace

bool is_moved(Operator op, size_t slot) {
  constexpr std::array roles{Role::input,    Role::inputs,   Role::table,     Role::fill,
                             Role::update,   Role::updates,  Role::when_true, Role::when_false,
                             Role::on_value, Role::off_value};
  const std::vector<Role>& own = info(op.code()).roles;
  return std::ranges::count(roles, own[std::min(slot, own.size() - 1)]) > 0;
}

std::optional<ResultData> evaluate(Rule& rule, Operator op, const Allowance& allow) {
  Evaluator evaluator(rule, op, allow);
  if (!is_evaluable(op) || !evaluator.find_operands()) return std::nullopt;
  return op.has(Trait::moves) && evaluator.keeps_encoding() ? evaluator.move(op.result())
                                                            : evaluator.compute();
}

std::optional<ResultData> move_stored_elements(Rule& rule, Operator op, const Allowance& allow) {
  Evaluator evaluator(rule, op, allow);
  if (!evaluator.find_operands()) return std::nullopt;
  size_t slot = 0;
  while (!is_moved(op, slot)) ++slot;
  return evaluator.move(KnownTensor::of(op.operand(slot))->stored());
}

}  // namespace shaper
