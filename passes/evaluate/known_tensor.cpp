#include "passes/evaluate/known_tensor.h"

#include "passes/evaluate/kernels.h"

namespace shaper {

std::optional<KnownTensor> KnownTensor::of(Tensor tensor) {
  const Shape& shape = tensor.value().fact.shape;
  KnownTensor known;
  known.stored_ = tensor;
  if (tensor.is_plain_constant()) return known;
  if (!is_static(shape)) return std::nullopt;
  // A tensor without elements is as good as a constant, whatever makes it.
  if (std::ranges::count(*shape, 0) > 0) return known;

  const OpCode maker = tensor.made_by();
  if (maker != OpCode::BROADCAST_TO && maker != OpCode::FILL && maker != OpCode::DEQUANTIZE)
    return std::nullopt;
  Tensor repeated = tensor.producer(OpCode::BROADCAST_TO)[Role::input];
  if (!repeated) repeated = tensor.producer(OpCode::FILL)[Role::fill];
  if (repeated) {
    if (!same_encoding(repeated, tensor) || !is_static(repeated.shape())) return std::nullopt;
    known.stored_ = repeated;
  }
  known.decoder_ = known.stored_.producer(OpCode::DEQUANTIZE);
  if (known.decoder_) {
    known.stored_ = known.decoder_[Role::input];
    if (!tensor.is_float() || !kernels::can_dequantize(known.stored_)) return std::nullopt;
  }
  if (!known.stored_.is_plain_constant()) return std::nullopt;
  if (!repeated) return known;

  Dims own = *repeated.shape();
  size_t stride = 1;
  for (const Dim size : *shape | std::views::reverse) {
    const auto own_size = static_cast<size_t>(own.empty() ? 1 : own.back().offset());
    if (!own.empty()) own.pop_back();
    known.stretched_axes_.push_back(
        {static_cast<size_t>(size.offset()), own_size == 1 ? 0 : stride});
    stride *= own_size;
  }
  return known;
}

size_t KnownTensor::stored_place(size_t place) const {
  if (stretched_axes_.empty()) return place;
  size_t found = 0;
  for (const Axis& axis : stretched_axes_) {
    found += place % axis.size * axis.stride;
    place /= axis.size;
  }
  return found;
}

bool reads_only_constants(Operator op) {
  const size_t count = op.node().operands.size();
  for (size_t slot = 0; slot < count; ++slot) {
    if (op.operand(slot) && !KnownTensor::of(op.operand(slot))) return false;
  }
  return count > 0;
}

}  // namespace shaper
