#include "ir/wire/builder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/support/diagnostics.h"
#include "ir/support/huge_pages.h"

namespace shaper {
namespace {

/// A vector starts with its length, and a table with the distance to its vtable.
constexpr size_t word = sizeof(Offset);

size_t width_of(const Field& field) { return field.is_inline() ? field.size : word; }

}  // namespace

Builder::Builder(size_t capacity) : FlatBufferBuilder(capacity) {
  buf_.ensure_space(1);
  prefer_huge_pages(buf_.scratch_data(), buf_.capacity());
}

inline uint8_t* Builder::allocate(size_t size, size_t alignment) {
  TrackMinAlign(alignment);
  const size_t padding = flatbuffers::PaddingBytes(GetSize() + size, alignment);
  if (GetSize() + word + size + padding >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail("the model's tables do not fit in the 2 GiB of a flatbuffer");
  buf_.fill(padding);
  return buf_.make_space(word + size);
}

Offset Builder::vector(const Field& field, Bytes elements) {
  const bool is_string = field.kind == Field::Kind::string;
  const size_t size = elements.size();
  uint8_t* start = allocate(size + (is_string ? 1 : 0), std::max<size_t>(field.alignment, word));
  store(start, static_cast<Offset>(is_string ? size : size >> std::countr_zero(field.size)));
  std::memcpy(start + word, elements.data(), size);
  if (is_string) start[word + size] = 0;
  return GetSize();
}

// Wide fields go first, so that none needs padding.
Builder::Layout Builder::lay_out(const TableType& type, uint32_t present) {
  Layout layout;
  for (size_t width = sizeof(int64_t); width > 0; width /= 2) {
    for_each_bit(present, [&](size_t index) {
      if (width_of(type.fields[index]) != width) return;
      layout.places[index] = std::exchange(layout.size, layout.size + width);
      layout.alignment = std::max(layout.alignment, width);
    });
  }
  const auto count = static_cast<size_t>(std::bit_width(present));
  for (size_t index = count; index-- > 0;) PushElement(layout.places[index]);
  PushElement(layout.size);
  layout.vtable = PushElement(static_cast<Slot>((count + 2) * sizeof(Slot)));
  return layout;
}

Offset Builder::table(const TableType& type, const FieldValues& fields) {
  const auto [entry, is_new] = layouts_.try_emplace({&type, fields.present});
  if (is_new) entry->second = lay_out(type, fields.present);
  const Layout& layout = entry->second;

  uint8_t* start = allocate(layout.size - word, layout.alignment);
  const Offset table = GetSize();
  store(start, layout.vtable - table);
  for_each_bit(fields.present, [&](size_t index) {
    const Field& field = type.fields[index];
    const Slot place = layout.places[index];
    const int64_t value = fields.values[index];
    if (field.is_inline()) return field.write(start + place, value);
    store(start + place, value == 0 ? 0 : table - place - static_cast<Offset>(value));
  });
  return table;
}

}  // namespace shaper
