#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/graph.h"
#include "ir/support/storage.h"

namespace shaper {

/// The least and the greatest value of a tensor.
struct RealRange {
  float min = 0;
  float max = 0;
};

inline RealRange joined(RealRange a, RealRange b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

/// How a tensor's integers stand for real numbers: `scale * (integer - zero_point)`, with one scale
/// for all of them or one for each place along an axis. It views the tensor's records.
class Quantization {
 public:
  explicit Quantization(const Value& value) : extras_(value.extras) {}

  /// Empty for a tensor that is not quantised.
  [[nodiscard]] std::span<const float> scales() const;
  /// One for each scale; empty if the file's list fits neither that nor a single one for all.
  [[nodiscard]] std::vector<int64_t> zero_points() const;
  /// The axis that several scales lie along. A damaged file may name one that does not exist.
  [[nodiscard]] size_t axis() const;
  /// A blockwise, microscaled or custom scheme, which overrides the three above. Most often absent.
  [[nodiscard]] Record details() const { return parameters().child(Table::VT_DETAILS); }

  /// What a file needs for each scale with its zero point, and for all of these.
  static constexpr size_t bytes_per_scale = sizeof(float) + sizeof(int64_t);
  [[nodiscard]] size_t scale_bytes() const { return scales().size() * bytes_per_scale; }

  [[nodiscard]] bool is_per_tensor() const { return scales().size() == 1 && !details(); }
  /// Whether it is per tensor, and the file has a zero point to go with the scale.
  [[nodiscard]] bool has_one_scale_and_zero() const {
    return is_per_tensor() && !zero_points().empty();
  }
  [[nodiscard]] bool is_per_axis() const { return scales().size() > 1 && !details(); }
  /// Whether an element's encoding does not depend on where it lies. True without quantisation.
  [[nodiscard]] bool is_uniform() const { return scales().size() <= 1 && !details(); }

  /// The fields of `details` that are indices of tensors in the same subgraph.
  static constexpr std::array tensor_fields{"scales", "zero_points"};
  /// The tensor that one of those names, or none.
  [[nodiscard]] ValueId tensor(std::string_view field) const;

  /// The tensor's extras, with each of those replaced.
  [[nodiscard]] Record with_tensors(Storage& storage,
                                    const std::function<ValueId(ValueId)>& replacement) const;

  /// What calibration has recorded, as ONE's record-minmax does.
  [[nodiscard]] std::optional<RealRange> range() const;
  /// The tensor's extras, with this as all of its quantisation.
  [[nodiscard]] Record with_range(Storage& storage, RealRange range) const;

  // These make the extras of a new tensor, which hold a quantisation and nothing else.

  static Record make(Storage& storage, const std::vector<float>& scales,
                     const std::vector<int64_t>& zero_points, size_t axis = 0);
  /// Each run of `block_size` elements has a scale in the tensor `scales`, and no zero point.
  static Record make_blockwise(Storage& storage, ValueId scales, size_t block_size);
  [[nodiscard]] Record copy(Storage& storage) const;
  /// For a tensor in which the quantised axis has moved.
  [[nodiscard]] Record with_axis(Storage& storage, size_t axis) const;
  /// For a tensor that has these places of the quantised axis. A uniform one is copied.
  [[nodiscard]] Record sliced(Storage& storage, std::span<const size_t> places) const;

 private:
  /// Both formats lay it out alike.
  using Table = schema::circle::QuantizationParameters;

  [[nodiscard]] Record parameters() const {
    return extras_.child(schema::circle::Tensor::VT_QUANTIZATION);
  }
  [[nodiscard]] Record extras_with(Storage& storage, Record parameters) const;

  Record extras_;
};

}  // namespace shaper
