#include "ir/support/storage.h"

#include <algorithm>

namespace shaper {

std::span<uint8_t> Storage::allocate(size_t size) {
  const std::span bytes(static_cast<uint8_t*>(memory_.allocate(std::max<size_t>(size, 1))), size);
  std::memset(bytes.data(), 0, size);
  return bytes;
}

Bytes Storage::keep(Bytes bytes) {
  const auto copy = allocate(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy.data());
  return copy;
}

std::span<const int32_t> Storage::keep(std::span<const int32_t> numbers) {
  return {reinterpret_cast<const int32_t*>(keep(bytes_of(numbers)).data()), numbers.size()};
}

Record Storage::record(const TableType& type, const std::function<void(TableWriter&)>& fill) {
  Builder builder;
  TableWriter writer(builder, type);
  fill(writer);
  return finish(builder, type, writer.finish());
}

Record Storage::edited(const TableType& type, Record original,
                       const std::function<void(TableWriter&)>& change) {
  return record(type, [&](TableWriter& writer) {
    change(writer);
    writer.carry(original);
  });
}

Bytes Storage::flatbuffer(Record root, const char* identifier) {
  Builder builder;
  TableWriter writer(builder, *root.type());
  writer.carry(root);
  builder.Finish(flatbuffers::Offset<void>(writer.finish()), identifier);
  return keep(Bytes(builder.GetBufferPointer(), builder.GetSize()));
}

Record Storage::finish(Builder& builder, const TableType& type, Offset table) {
  builder.Finish(flatbuffers::Offset<void>(table));
  const Bytes kept = keep(Bytes(builder.GetBufferPointer(), builder.GetSize()));
  return {type, flatbuffers::GetRoot<flatbuffers::Table>(kept.data())};
}

}  // namespace shaper
