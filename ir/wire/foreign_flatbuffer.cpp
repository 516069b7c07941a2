#include "ir/wire/foreign_flatbuffer.h"

namespace shaper {

// Every object starts with a word.
size_t ForeignFlatbuffer::follow(size_t at) {
  const size_t object = at + read<uint32_t>(at);
  read<uint32_t>(object);
  return object;
}

size_t ForeignFlatbuffer::vtable_of(size_t table) {
  const int64_t start = static_cast<int64_t>(table) - read<int32_t>(table);
  damaged_ |= start < 0;
  const auto vtable = static_cast<size_t>(start);
  damaged_ |= read<Slot>(vtable) < slot_of(0);
  return vtable;
}

size_t ForeignFlatbuffer::field(size_t table, Slot slot) {
  const size_t vtable = vtable_of(table);
  const Slot offset = slot < read<Slot>(vtable) ? read<Slot>(vtable + slot) : Slot{0};
  return offset == 0 ? 0 : table + offset;
}

size_t ForeignFlatbuffer::object(size_t table, Slot slot) {
  const size_t reference = field(table, slot);
  return reference == 0 ? 0 : follow(reference);
}

std::string_view ForeignFlatbuffer::text(size_t string) {
  if (string == 0) return {};
  const size_t size = read<uint32_t>(string);
  const size_t start = string + sizeof(uint32_t);
  damaged_ |= start + size > bytes_.size();
  return damaged_ ? "" : as_text(bytes_.subspan(start, size));
}

std::vector<size_t> ForeignFlatbuffer::elements(size_t table, Slot slot) {
  size_t at = object(table, slot);
  if (at == 0) return {};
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
