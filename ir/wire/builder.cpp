#include "ir/wire/builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "ir/support/diagnostics.h"
#include "ir/support/platform.h"

namespace shaper {
namespace {

/// A vector starts with its length, and a table with the distance to its vtable.
constexpr size_t word = sizeof(Offset);

size_t width_of(const Field& field) { return field.is_inline() ? field.size : word; }

[[noreturn, gnu::noinline]] void fail_too_large() {
  fail("the model's tables do not fit in the 2 GiB of a flatbuffer");
}

class HugePageAllocator final : public flatbuffers::Allocator {
 public:
  uint8_t* allocate(size_t size) override {
    uint8_t* start = std::allocator<uint8_t>().allocate(size);
    prefer_huge_pages(start, size);
    return start;
  }
  void deallocate(uint8_t* start, size_t size) override {
    std::allocator<uint8_t>().deallocate(start, size);
  }
};

}  // namespace

Builder::Builder(size_t capacity)
    : flatbuffers::FlatBufferBuilder(capacity, new HugePageAllocator, /*own_allocator=*/true) {}

// It goes to the buffer itself, since FlatBuffers' many small steps take three times as long.
inline uint8_t* Builder::allocate(size_t size, size_t alignment) {
  const size_t end = GetSize() + size;
  if (end + word + alignment > std::numeric_limits<flatbuffers::soffset_t>::max()) fail_too_large();
  const size_t padding = flatbuffers::PaddingBytes(end, alignment);
  TrackMinAlign(alignment);
  uint8_t* start = buf_.make_space(word + size + padding);
  if (padding > word) {
    std::memset(start + word + size, 0, padding);
  } else {
    store(start + size + padding, Offset{0});
  }
  return start;
}

[[gnu::flatten]] Offset Builder::vector(std::span<const Offset> objects) {
  uint8_t* at = allocate(objects.size_bytes(), word);
  store(at, static_cast<Offset>(objects.size()));
  Offset place = GetSize();
  for (const Offset object : objects) {
    at += word;
    place -= Offset{word};
    store(at, place - object);
  }
  return GetSize();
}

[[gnu::flatten]] Offset Builder::vector(const Field& field, Bytes elements) {
  const bool is_string = field.kind == Field::Kind::string;
  const size_t size = elements.size();
  uint8_t* start = allocate(size + (is_string ? 1 : 0), std::max<size_t>(field.alignment, word));
  store(start, static_cast<Offset>(is_string ? size : size >> std::countr_zero(field.size)));
  std::memcpy(start + word, elements.data(), size);
  if (is_string) start[word + size] = 0;
  return GetSize();
}

// Wide fields go first, so that none needs padding.
[[gnu::noinline]] Builder::Layout Builder::lay_out(const TableType& type, uint32_t present) {
  Layout layout;
  for (size_t width = sizeof(int64_t); width > 0; width /= 2) {
    for_each_bit(present, [&](size_t index) {
      if (width_of(type.fields[index]) != width) return;
      layout.places[index] = std::exchange(layout.size, layout.size + width);
      layout.alignment = std::max(layout.alignment, width);
    });
  }
  for_each_bit(present, [&](size_t index) {
    if (type.fields[index].is_inline()) layout.scalars |= 1U << index;
  });
  const auto count = static_cast<size_t>(std::bit_width(present));
  for (size_t index = count; index-- > 0;) CreateStruct(layout.places[index]);
  CreateStruct(layout.size);
  layout.vtable = CreateStruct(static_cast<Slot>((count + 2) * sizeof(Slot))).o;
  return layout;
}

inline const Builder::Layout& Builder::layout_of(const TableType& type, uint32_t present) {
  const uint64_t key = uint64_t{type.index} << FieldValues::most_fields | present;
  const auto found = layouts_.find(key);
  return found != layouts_.end() ? found->second : layouts_[key] = lay_out(type, present);
}

[[gnu::flatten]] Offset Builder::table(const TableType& type, const FieldValues& fields) {
  const Layout& layout = layout_of(type, fields.present);
  uint8_t* start = allocate(layout.size - word, layout.alignment);
  const Offset table = GetSize();
  store(start, layout.vtable - table);
  for_each_bit(fields.present & ~layout.scalars, [&](size_t index) {
    const Slot place = layout.places[index];
    const auto object = static_cast<Offset>(fields.values[index]);
    store(start + place, object == 0 ? 0 : table - place - object);
  });
  for_each_bit(layout.scalars, [&](size_t index) {
    type.fields[index].write(start + layout.places[index], fields.values[index]);
  });
  return table;
}

}  // namespace shaper
