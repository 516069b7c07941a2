#include "passes/resize/constants/cutting.h"

#include <numeric>

#include "ir/formula/condition.h"
#include "ir/tensor/quantization.h"

namespace shaper::resize::tables {
namespace {

bool has_grid(const Length* length) {
  return length->kind == Length::Kind::product || std::ranges::any_of(length->parts, has_grid);
}

}  // namespace

size_t axis_to_cut(Operator reader, Tensor table, const LengthList& lengths) {
  const auto* const changed = std::ranges::find_if(lengths, &Length::changes);
  const Length& length = **changed;
  const std::string subject = describe_constant(reader, table);
  const auto is_long = [&](const Length* other) { return other->changes || other->old != 1; };
  if (std::ranges::count_if(lengths, &Length::changes) > 1 || has_grid(&length) ||
      std::ranges::count_if(lengths, is_long) > 2) {
    refuse<FixedByWeights>(
        reader, "{} follows no known formula, and such learned values hold for one size only",
        subject);
  }
  const auto require = [&](bool condition, std::string_view otherwise) {
    if (!condition) refuse(reader, "{} {}", subject, otherwise);
  };
  require(length.kind == Length::Kind::plain,
          "follows no known formula, and cannot be cut along an axis of several joined parts");
  require(
      !proven(at_least(length.now, length.old + 1)),
      "follows no known formula, and learned positions cannot grow past " + to_string(length.old));
  const Quantization quantization(table.value());
  require(byte_width(table.type()) != 0 && !quantization.details(),
          "is packed or quantised in blocks, and cannot be cut");
  require(length.now.is_number() || quantization.is_uniform(),
          "is quantised per channel, and cannot be cut at run time");
  return static_cast<size_t>(changed - lengths.begin());
}

Tensor cut_table(Patch& patch, Tensor table, size_t axis, Dim rows) {
  Dims dims = *table.shape();
  const auto old_rows = static_cast<size_t>(std::exchange(dims[axis], rows).offset());
  if (!rows.is_number()) {
    const Tensor begin = patch.list(Dims(dims.size(), 0));
    return patch.op(OpCode::SLICE, {table, begin, patch.list(dims)}, {}, table);
  }
  const auto count = static_cast<size_t>(rows.offset());
  const size_t width = byte_width(table.type());
  const size_t row = static_cast<size_t>(product(part(dims, axis + 1)).offset()) * width;
  const auto runs = static_cast<size_t>(product(part(dims, 0, axis)).offset());
  Storage& storage = patch.module().storage;
  Bytes kept = table.data().first(count * row);
  if (runs > 1) {
    const std::span<uint8_t> copy = storage.allocate(runs * count * row);
    for (size_t run = 0; run < runs; ++run) {
      std::ranges::copy(table.data().subspan(run * old_rows * row, count * row),
                        copy.subspan(run * count * row).begin());
    }
    kept = copy;
  }
  Encoding encoding = table;
  const Quantization quantization(table.value());
  if (quantization.is_per_axis() && quantization.axis() == axis) {
    if (quantization.scales().size() != old_rows) fail("has no scale for each of its rows");
    std::vector<size_t> places(count);
    std::iota(places.begin(), places.end(), size_t{0});
    encoding = {table.type(), quantization.sliced(storage, places)};
  }
  return patch.constant(encoding, dims, kept);
}

}  // namespace shaper::resize::tables
