#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

Record extras_of(Storage& storage, const auto& create_parameters) {
  return storage.record([&](Builder& builder) {
    const auto parameters = create_parameters(builder);
    schema::tflite::TensorBuilder tensor(builder);
    tensor.add_quantization(parameters);
    return tensor.Finish();
  });
}

}  // namespace

std::span<const float> Quantization::scales() const {
  return items(parameters().as<Table>().scale());
}

std::vector<int64_t> Quantization::zero_points() const {
  std::vector<int64_t> points = items(parameters().as<Table>().zero_point());
  const size_t count = scales().size();
  if (points.size() == 1) points.assign(count, int64_t{points[0]});
  if (points.size() != count) points.clear();
  return points;
}

size_t Quantization::axis() const {
  return static_cast<size_t>(parameters().as<Table>().quantized_dimension());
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

std::optional<RealRange> Quantization::range() const {
  const auto& table = parameters().as<Table>();
  if (items(table.min()).size() != 1 || items(table.max()).size() != 1) return std::nullopt;
  const RealRange range{table.min()->Get(0), table.max()->Get(0)};
  return range.min <= range.max ? std::optional(range) : std::nullopt;
}

Record Quantization::with_range(Storage& storage, RealRange range) const {
  const TableType& type = extras_ ? *extras_.type() : table_type<schema::tflite::Tensor>();
  constexpr Slot slot = schema::circle::Tensor::VT_QUANTIZATION;
  const Record parameters = storage.record(*type.field(slot).table, [&](TableWriter& writer) {
    writer.bytes(Table::VT_MIN, bytes_of(std::array{range.min}));
    writer.bytes(Table::VT_MAX, bytes_of(std::array{range.max}));
  });
  return storage.edited(type, extras_,
                        [&](TableWriter& writer) { writer.child(slot, parameters); });
}

Record Quantization::make(Storage& storage, const std::vector<float>& scales,
                          const std::vector<int64_t>& zero_points, size_t axis) {
  return extras_of(storage, [&](Builder& builder) {
    return schema::tflite::CreateQuantizationParametersDirect(
        builder, nullptr, nullptr, &scales, &zero_points, schema::tflite::QuantizationDetails::NONE,
        0, static_cast<int32_t>(axis));
  });
}

Record Quantization::make_blockwise(Storage& storage, ValueId scales, size_t block_size) {
  return extras_of(storage, [&](Builder& builder) {
    const auto details = schema::CreateBlockwiseQuantization(
        builder, static_cast<int32_t>(scales.index()), -1, static_cast<int32_t>(block_size));
    return schema::tflite::CreateQuantizationParameters(
        builder, 0, 0, 0, 0, schema::tflite::QuantizationDetails::BlockwiseQuantization,
        details.Union());
  });
}

Record Quantization::copy(Storage& storage) const {
  return scales().empty() && !details() ? Record{} : extras_with(storage, parameters());
}

Record Quantization::with_axis(Storage& storage, size_t axis) const {
  if (!is_per_axis()) return copy(storage);
  const auto move_axis = [&](TableWriter& writer) {
    writer.scalar(Table::VT_QUANTIZED_DIMENSION, static_cast<int64_t>(axis));
  };
  return extras_with(storage, storage.edited(*parameters().type(), parameters(), move_axis));
}

Record Quantization::with_tensors(Storage& storage,
                                  const std::function<ValueId(ValueId)>& replacement) const {
  const auto with_child = [&](Record parent, std::string_view name, Record child) {
    return storage.edited(*parent.type(), parent,
                          [&](TableWriter& w) { w.child(w.type().find(name)->slot, child); });
  };
  const Record now = storage.edited(*details().type(), details(), [&](TableWriter& writer) {
    for (const auto* field : tensor_fields) {
      writer.scalar(writer.type().find(field)->slot,
                    static_cast<int32_t>(replacement(tensor(field)).index()));
    }
  });
  return with_child(extras_, "quantization", with_child(parameters(), "details", now));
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
