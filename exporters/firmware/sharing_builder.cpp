#include "exporters/firmware/sharing_builder.h"

#include "ir/wire/unfolding.h"

namespace shaper {

// The limit is the larger of two terms, so their mean is within it.
bool SharingBuilder::may_share(uint64_t unfolded_size) {
  unfolded_size_ += unfolded_size;
  return unfolded_size_ <= (free_unfolded_size + max_sharing * builder_.GetSize()) / 2;
}

// Children are shared before their parents, so equal tables have equal offsets in their fields.
Offset SharingBuilder::table(const TableType& type, const FieldValues& fields) {
  std::string key(as_text(bytes_of(std::array{fields.present})));
  for_each_bit(fields.present,
               [&](size_t index) { key += as_text(bytes_of(std::array{fields.values[index]})); });
  const size_t vtable_size =
      (2 + static_cast<size_t>(std::bit_width(fields.present))) * sizeof(Slot);
  Offset& known = tables_[&type][key];
  if (!may_share(unfolded_table_size + vtable_size) || known == 0)
    known = builder_.table(type, fields);
  return known;
}

Offset SharingBuilder::vector(const Field& field, Bytes elements) {
  const size_t element_size = field.kind == Field::Kind::string ? 0 : field.size;
  Offset& known = vectors_[{element_size, field.alignment}][as_text(elements)];
  if (!may_share(elements.size()) || known == 0) known = builder_.vector(field, elements);
  return known;
}

Offset SharingBuilder::own_vector(const Field& field, Bytes elements) {
  unfolded_size_ += elements.size();
  return builder_.vector(field, elements);
}

Offset SharingBuilder::own_vector(std::span<const Offset> tables) {
  unfolded_size_ += tables.size_bytes();
  return builder_.vector(tables);
}

Bytes SharingBuilder::finish(Offset root, Format format) {
  builder_.Finish(flatbuffers::Offset<void>(root), identifier_of(format));
  return {builder_.GetBufferPointer(), builder_.GetSize()};
}

}  // namespace shaper
