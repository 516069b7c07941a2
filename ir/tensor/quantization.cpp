#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

// Both formats lay this table out alike.
using QuantizationTable = schema::circle::QuantizationParameters;

}  // namespace

std::span<const float> Quantization::scales() const {
  return items(parameters().as<QuantizationTable>().scale());
}

std::vector<int64_t> Quantization::zero_points() const {
  std::vector<int64_t> points = items(parameters().as<QuantizationTable>().zero_point());
  const size_t count = scales().size();
  if (points.size() == 1) points.assign(count, int64_t{points[0]});
  if (points.size() != count) points.clear();
  return points;
}

size_t Quantization::axis() const {
  return static_cast<size_t>(parameters().as<QuantizationTable>().quantized_dimension());
}

ValueId Quantization::tensor(std::string_view field) const {
  const int64_t index = details().scalar(field, -1);
  return index < 0 ? ValueId{} : ValueId(static_cast<size_t>(index));
}

Record Quantization::extras_with(Storage& storage, Record parameters) const {
  return storage.record(*extras_.type(), [&](TableWriter& writer) {
    writer.child(schema::circle::Tensor::VT_QUANTIZATION, parameters);
  });
}

Record Quantization::make(Storage& storage, const std::vector<float>& scales,
                          const std::vector<int64_t>& zero_points) {
  return storage.record([&](Builder& builder) {
    const auto parameters = schema::tflite::CreateQuantizationParametersDirect(
        builder, nullptr, nullptr, &scales, &zero_points);
    schema::tflite::TensorBuilder tensor(builder);
    tensor.add_quantization(parameters);
    return tensor.Finish();
  });
}

Record Quantization::copy(Storage& storage) const {
  return scales().empty() && !details() ? Record{} : extras_with(storage, parameters());
}

Record Quantization::with_axis(Storage& storage, size_t axis) const {
  if (!is_per_axis()) return copy(storage);
  const auto move_axis = [&](TableWriter& writer) {
    writer.scalar(QuantizationTable::VT_QUANTIZED_DIMENSION, static_cast<int64_t>(axis));
  };
  return extras_with(storage, storage.edited(*parameters().type(), parameters(), move_axis));
}

Record Quantization::sliced(Storage& storage, std::span<const size_t> places) const {
  if (!is_per_axis()) return copy(storage);
  const Record old = parameters();
  const auto slice_lists = [&](TableWriter& writer) {
    for (const char* name : {"min", "max", "scale", "zero_point"}) {
      const Field& field = *old.type()->find(name);
      const Bytes all = old.bytes(field);
      if (all.size() != scales().size() * field.size) continue;
      std::vector<uint8_t> kept;
      for (const size_t place : places) {
        const Bytes item = all.subspan(place * field.size, field.size);
        kept.insert(kept.end(), item.begin(), item.end());
      }
      writer.bytes(field.slot, kept);
    }
  };
  return extras_with(storage, storage.edited(*old.type(), old, slice_lists));
}

}  // namespace shaper
