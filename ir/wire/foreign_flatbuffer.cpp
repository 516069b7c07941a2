#include "ir/wire/foreign_flatbuffer.h"

namespace shaper {

size_t ForeignFlatbuffer::field(size_t table, Slot slot) {
  const int64_t start = static_cast<int64_t>(table) - read<int32_t>(table);
  damaged_ |= start < 0;
  const auto vtable = static_cast<size_t>(start);
  const auto vtable_size = read<Slot>(vtable);
  damaged_ |= vtable_size < slot_of(0);
  const Slot offset = slot < vtable_size ? read<Slot>(vtable + slot) : Slot{0};
  return offset == 0 ? 0 : table + offset;
}

std::vector<size_t> ForeignFlatbuffer::elements(size_t table, Slot slot) {
  const size_t reference = field(table, slot);
  if (reference == 0) return {};
  size_t at = follow(reference);
  const size_t count = read<uint32_t>(at);
  damaged_ |= count > elements_left_;
  if (damaged_) return {};
  elements_left_ -= count;
  std::vector<size_t> positions(count);
  for (size_t& position : positions) position = at += sizeof(uint32_t);
  return positions;
}

std::vector<int32_t> ForeignFlatbuffer::int32s(size_t table, Slot slot) {
  std::vector<int32_t> numbers;
  for (const size_t at : elements(table, slot)) numbers.push_back(read<int32_t>(at));
  return numbers;
}

std::vector<size_t> ForeignFlatbuffer::tables(size_t table, Slot slot) {
  std::vector<size_t> positions = elements(table, slot);
  for (size_t& position : positions) position = follow(position);
  return positions;
}

}  // namespace shaper
