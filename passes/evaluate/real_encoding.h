#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/handles.h"
#include "ir/tensor/quantization.h"

namespace shaper::kernels {

/// The bits of one element, packed or not; 0 for a type without a fixed size.
size_t bit_width(TensorType type);
/// Copies one element. A packed one must go where there are still zeros.
void copy_element(size_t bits, Bytes from, size_t from_index, std::span<uint8_t> to, size_t index);

/// How a tensor stores numbers: as floats, as plain integers, or as integers with a scale for all
/// or along an axis.
class RealEncoding {
 public:
  /// Nothing for another kind of tensor. With scales along an axis, the sizes must be numbers.
  static std::optional<RealEncoding> of(TensorType type, Quantization given, const Dims& dims);
  static std::optional<RealEncoding> of(Tensor tensor) {
    return of(tensor.type(), Quantization(tensor.value()), tensor.dims());
  }

  [[nodiscard]] double read(Bytes data, size_t index) const;
  /// Fills `floats` with the elements from `first` on, which is also where `data` begins.
  void read_all(Bytes data, size_t first, std::span<uint8_t> floats) const;
  /// Rounds and saturates. False for a NaN among integers, and for a packed type.
  [[nodiscard]] bool write(std::span<uint8_t> data, size_t index, double value) const;
  /// Whether the value lies in its range, or for scaled integers, within two steps of it.
  [[nodiscard]] bool holds(size_t index, double value) const;

 private:
  [[nodiscard]] double integer_for(size_t index, double value) const;
  void read_run(Bytes data, size_t begin, size_t end, size_t channel, uint8_t* floats) const;
  [[nodiscard]] size_t channel(size_t index) const { return index / run_ % scales_.size(); }

  TensorType type_ = TensorType::FLOAT32;
  std::span<const float> scales_;
  std::vector<int64_t> zero_points_;
  size_t run_ = 1;  ///< How many elements in a row share a scale.
};

/// The numbers in a plain constant of whole bytes. Nothing unless they could be stored again.
std::optional<std::vector<double>> numbers_in(Tensor constant);

}  // namespace shaper::kernels
