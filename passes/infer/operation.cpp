#include "passes/infer/operation.h"

#include <algorithm>

#include "ir/tensor/constants.h"
#include "passes/infer/rule.h"
#include "passes/infer/shapes/axes.h"

namespace shaper {
namespace {

/// The longest list of sizes, axes or segment ids that a rule reads.
constexpr int64_t most_integers = int64_t{1} << 20U;

/// The elements of `source` in another static shape.
auto in_same_order(View source, const Shape& shape) {
  return [source = std::move(source), dims = shape.value_or(Dims{})](const Index& i) {
    int64_t place = 0;
    for (size_t axis = 0; axis < i.size(); ++axis) place = place * dims[axis].offset() + i[axis];
    Index own = source.sizes();
    for (int64_t& position : own | std::views::reverse)
      place /= std::exchange(position, place % position);
    return source[own];
  };
}

}  // namespace

void Call::absorb(const Call& other) {
  if (other.may_run && !may_run) *this = other;
  if (other.may_run != may_run || other.arguments.size() != arguments.size()) return;
  std::ranges::transform(arguments, other.arguments, arguments.begin(), join);
}

Operation::Operation(Rule& rule, NodeRef ref, Evaluation* evaluation, OperationState& state)
    : rule_(rule),
      module_(rule.module()),
      ref_(ref),
      graph_(module_[ref.graph]),
      node_(graph_[ref.node]),
      values_(graph_.values().data()),
      operands_(node_.operands),
      evaluation_(evaluation),
      state_(state) {
  const TensorType usual = has(0) ? type(0) : TensorType::FLOAT32;
  for (size_t i = 0; i < node_.results.size(); ++i) {
    Fact& result = state.results.emplace_back();
    result.type = stored_type(usual, i);
  }
}

void Operation::expect_results(size_t count) const {
  if (count != result_count())
    fail<Contradiction>("it has {}, but makes {}", counted(result_count(), "result"), count);
}

void Operation::fail_for_missing(size_t slot) const {
  fail<Contradiction>("operand {} ({}) is missing", slot, name(slot));
}

Dims Operation::dims(size_t slot, size_t rank) const {
  const Shape& known = shape(slot);
  if (!known) return unknown_dims(rank);
  if (known->size() != rank)
    fail<Contradiction>("its {} must have rank {}, not {}", name(slot), rank, known->size());
  return *known;
}

Dim Operation::dim(size_t slot, int64_t axis) const {
  const Shape& known = shape(slot);
  return known ? (*known)[shapes::axis_of(axis, known->size())] : Dim::unknown();
}

[[gnu::flatten]] std::optional<Dims> Operation::integers(size_t slot) const {
  const Value& value = operand(slot);
  const auto count = element_count(value.fact.shape).number();
  if (count == 0) return Dims{};
  if (!integer_range(value.fact.type)) {
    fail<Contradiction>("its {} must hold integers, not {}", name(slot), name_of(value.fact.type));
  }
  if (!count) return std::nullopt;
  if (!value.fact.contents && value.stored_type == value.fact.type) {
    std::optional<Dims> stored(std::in_place);
    if (read_integers(module_, value, most_integers, *stored)) return stored;
  }
  const Contents contents =
      value.fact.contents ? value.fact.contents : read_constant(module_, value, most_integers);
  if (!contents) {
    return *count <= static_cast<int64_t>(tracked_elements)
               ? std::optional(unknown_dims(static_cast<size_t>(*count)))
               : std::nullopt;
  }
  Dims values(contents->size());
  std::ranges::transform(*contents, values.begin(), &Element::dim);
  return values;
}

Dims Operation::integers(size_t slot, size_t count) {
  const Condition fits = equal(element_count(shape(slot)), static_cast<int64_t>(count));
  if (decide(fits) == Answer::no) {
    fail<Contradiction>("its {} must have {}, not {}", name(slot), counted(count, "element"),
                        to_string(fits.left));
  }
  require(fits, {});
  return integers(slot).value_or(unknown_dims(count));
}

std::optional<std::vector<int64_t>> Operation::numbers(size_t slot) const {
  const auto values = integers(slot);
  return values ? to_numbers(*values) : std::nullopt;
}

View Operation::view(size_t slot) const {
  const Value& value = operand(slot);
  if (evaluation_ != nullptr) return evaluation_->operand(slot);
  if (!may_know(slot) || !value.fact.shape || value.is_quantized()) return {};
  Contents contents =
      value.fact.contents ? value.fact.contents : read_constant(module_, value, tracked_elements);
  return contents ? View(std::move(contents), *value.fact.shape) : View{};
}

Facts Operation::arguments(size_t first) const {
  Facts facts;
  for (size_t slot = first; slot < operand_count(); ++slot)
    facts.push_back(rule_.with_contents(operand(slot)));
  return facts;
}

[[gnu::flatten]] void Operation::result(size_t index, const Shape& shape, TensorType type) {
  if (index >= result_count()) expect_results(index + 1);
  Fact& fact = state_.results[index];
  if (shape && !fact.shape) {
    fact.shape.emplace(*shape);
  } else {
    fact.shape = shape;
  }
  if (fact.contents) fact.contents = nullptr;
  fact.type = type;
}

void Operation::results(Facts facts) {
  expect_results(facts.size());
  std::ranges::move(facts, state_.results.begin());
}

bool Operation::tracks_elements(size_t index) const {
  const Fact& fact = state_.results[index];
  const Value* value = result_value(index);
  if (value == nullptr || !is_static(fact.shape) || !fits_elements(fact.type) ||
      value->is_quantized())
    return false;
  const auto count = element_count(fact.shape).number();
  const Dims& dims = *fact.shape;
  return count && static_cast<uint64_t>(*count) <= tracked_elements &&
         std::ranges::all_of(dims, [](Dim dim) { return dim.offset() >= 0; });
}

void Operation::elements(const std::function<Element(const Index&)>& at, size_t index) {
  if (evaluation_ != nullptr) return evaluation_->result(index, at);
  if (!tracks_elements(index)) return;
  Fact& fact = state_.results[index];
  Elements all;
  for_each_index(View(nullptr, *fact.shape).sizes(), [&](const Index& i) { all.push_back(at(i)); });
  if (all.empty() || !std::ranges::all_of(all, &Dim::is_unknown, &Element::dim))
    fact.contents = share(std::move(all));
}

void Operation::same_elements(size_t slot) {
  if (evaluation_ != nullptr)
    return evaluation_->result(0, in_same_order(view(slot), state_.results[0].shape));
  if (!may_know(slot) || !tracks_elements(0)) return;
  const View source = view(slot);
  if (source && element_count(state_.results[0].shape) == std::ssize(*source.contents()))
    state_.results[0].contents = source.contents();
}

const StoredShape& Operation::stored_shape(size_t index) const {
  static const StoredShape none;
  const Value* value = result_value(index);
  return value == nullptr ? none : value->stored;
}

TensorType Operation::stored_type(TensorType otherwise, size_t index) const {
  const Value* value = result_value(index);
  if (value != nullptr && evaluation_ != nullptr) return evaluation_->type_of(*value);
  return value != nullptr && value->has_stored_type ? value->stored_type : otherwise;
}

[[gnu::flatten]] TensorType Operation::computed_type(size_t slot, size_t index) const {
  const Value* value = result_value(index);
  const TensorType own = type(slot);
  const bool is_narrow =
      own != TensorType::FLOAT32 && own != TensorType::BOOL && byte_width(own) < sizeof(float);
  const bool quantized =
      operand(slot).is_quantized() || (value != nullptr && value->is_quantized());
  return is_narrow || quantized ? stored_type(own, index) : own;
}

bool Operation::operands_are_as_stored() const {
  return std::ranges::all_of(node_.operands, [&](ValueId id) {
    if (!id) return true;
    const Value& value = graph_[id];
    if (value.stored.ranked) return value.stored.says(value.fact.shape);
    // With nothing to compare, only a model at its old input sizes is above suspicion.
    return !rule_.given().resized() || (value.fact.shape && value.stored.says(value.fact.shape));
  });
}

void Operation::results_from_file() {
  state_.notes.from_file = true;
  const bool is_as_stored = operands_are_as_stored();
  const bool stands = rule_.options().trust_declared || is_as_stored;
  if (!is_as_stored && rule_.given().resized()) {
    state_.notes.warnings.emplace_back(
        "the resize reaches this operator, which has no shape rule; check that its kernel takes "
        "the new sizes and resizes its results");
  }
  for (size_t i = 0; i < result_count(); ++i) {
    Shape shape = stored_shape(i).shape();
    if (shape && !stands) shape = unknown_dims(shape->size());
    state_.results[i].shape = std::move(shape);
  }
}

void Operation::disagreement(std::string message) {
  if (rule_.options().strict) throw Contradiction(message);
  state_.notes.warnings.push_back(std::move(message));
}

}  // namespace shaper
