#include "ir/handles.h"

#include <algorithm>

#include "ir/tensor/quantization.h"

namespace shaper {

const Value Tensor::blank;
const Node Operator::blank{.code = OpCode::PLACEHOLDER_FOR_GREATER_OP_CODES};

Operator Tensor::sole_producer(OpCode code) const {
  return has_one_reader() ? producer(code) : Operator{};
}

bool Tensor::is_uniformly_encoded() const {
  return !is_quantized() || Quantization(value()).is_uniform();
}

Bytes Tensor::buffer() const { return *this ? module_->data(value().buffer) : Bytes{}; }

Bytes Tensor::data() const { return *this ? module_->read(value().buffer) : Bytes{}; }

bool Tensor::read_in_pieces(const std::function<bool(Bytes)>& read) const {
  return module_->source->read_in_pieces(buffer(), read);
}

bool Tensor::read_beside(Tensor other, const std::function<bool(Bytes, Bytes)>& read) const {
  Bytes rest = other.buffer();
  std::vector<uint8_t> scratch;
  return read_in_pieces([&](Bytes piece) {
    const Bytes beside = std::exchange(rest, rest.subspan(piece.size())).first(piece.size());
    return read(piece, other.module_->source->peek(beside, scratch));
  });
}

std::optional<std::vector<float>> Tensor::floats() const {
  if (!is_float() || !is_plain_constant()) return std::nullopt;
  std::vector<float> elements(static_cast<size_t>(element_count(shape()).offset()));
  if (!elements.empty())
    std::memcpy(elements.data(), data().data(), elements.size() * sizeof(float));
  return elements;
}

std::optional<float> Tensor::single_float() const {
  if (!is_float() || !is_plain_constant() || element_count(shape()) != 1) return std::nullopt;
  return load<float>(data().data());
}

std::optional<Dims> Tensor::integers() const {
  if (!*this || !integer_range(type()) || is_quantized()) return std::nullopt;
  const Contents contents = value().fact.contents
                                ? value().fact.contents
                                : read_constant(*module_, value(), tracked_elements);
  if (!contents) return std::nullopt;
  Dims elements(contents->size());
  std::ranges::transform(*contents, elements.begin(), &Element::dim);
  return elements;
}

std::optional<std::vector<int64_t>> Tensor::numbers() const {
  const auto elements = integers();
  return elements ? to_numbers(*elements) : std::nullopt;
}

[[gnu::flatten]] Tensor Operator::operator[](Role role) const { return operand(slot(role)); }

TensorList::operator Tensors() const {
  Tensors all(size());
  std::ranges::copy(*this, all.begin());
  return all;
}

bool TensorList::operator==(const Tensors& tensors) const {
  return std::ranges::equal(*this, tensors);
}

[[gnu::flatten]] TensorList Operator::results() const {
  return {module_, ref_.graph, node().results};
}

[[gnu::flatten]] TensorList Operator::operands() const {
  return {module_, ref_.graph, node().operands};
}

bool same_encoding(Tensor a, Tensor b) {
  if (!a || !b || a.type() != b.type() || a.is_quantized() != b.is_quantized()) return false;
  return !a.is_quantized() || same_contents(a.value().quantization(), b.value().quantization());
}

bool is_statically_empty(Tensor tensor) {
  const Shape& shape = tensor.value().fact.shape;
  return shape && std::ranges::count(*shape, 0) > 0 && is_static(shape);
}

bool may_be_weights(Tensor tensor) {
  const Operator decoder = tensor.producer(OpCode::DEQUANTIZE);
  return !(decoder ? decoder.operand(0) : tensor).is_computed();
}

bool holds_sizes(Tensor tensor) {
  const auto entries = tensor.integers();
  return entries &&
         std::ranges::all_of(*entries, [](Dim entry) { return follows_from_input_sizes(entry); });
}

bool same_shape(Tensor a, Tensor b) {
  return a.value().fact.shape && a.value().fact.shape == b.value().fact.shape;
}

}  // namespace shaper
