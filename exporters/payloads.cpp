#include "exporters/payloads.h"

#include <algorithm>
#include <array>

#include "ir/support/zip.h"

namespace shaper {
namespace {

constexpr size_t alignment = 16;
/// Below this, a copy in memory is cheaper than a system call.
constexpr size_t kernel_copy_size = size_t{1} << 15U;
/// Smaller custom options stay in the flatbuffer, where every runtime finds them.
constexpr size_t large_options_size = size_t{1} << 20U;

constexpr size_t length_size = sizeof(flatbuffers::uoffset_t);
constexpr std::array<uint8_t, 2 * alignment> zeros{};

}  // namespace

Payloads::Payloads(const Module& module, bool spill)
    : module_(module), spill_(spill), is_metadata_(module.buffers.size()) {
  for (const Metadata& entry : module.metadata) is_metadata_[entry.buffer.index()] = true;
  for (const BufferId buffer : module.unnamed_metadata) is_metadata_[buffer.index()] = true;
}

Payloads::Place Payloads::place_of(BufferId buffer) const {
  // Runtimes look for metadata only inside the flatbuffer, and luci takes a size of 1 for none.
  const bool may_spill = !is_metadata_[buffer.index()] && module_.data(buffer).size() > 1;
  return module_.buffers[buffer.index()].out_of_line || (spill_ && may_spill)
             ? Place::out_of_line
             : Place::in_flatbuffer;
}

Payloads::Place Payloads::place_of(const Node& node) const {
  const bool was_out_of_line = node.extras.as<schema::Operator>().large_custom_options_offset() > 1;
  return was_out_of_line || (spill_ && node.custom_options.size() >= large_options_size)
             ? Place::out_of_line
             : Place::in_flatbuffer;
}

Offset Payloads::finish(TableWriter& table, Slots slots, Bytes data, Place place) {
  if (data.data() == nullptr) return table.finish();
  const Slot slot = place == Place::in_flatbuffer ? slots.data : slots.offset;
  table.placeholder(slot);
  if (place == Place::out_of_line) table.scalar(slots.size, std::ssize(data));
  payloads_.push_back({.data = data, .table = table.finish(), .slot = slot, .place = place});
  return payloads_.back().table;
}

bool Payloads::lay_out(std::span<uint8_t> tables) {
  std::ranges::stable_sort(payloads_, {}, &Payload::place);
  end_ = tables.size();
  for (Payload& payload : payloads_) {
    auto* table = reinterpret_cast<flatbuffers::Table*>(&tables[tables.size() - payload.table]);
    uint8_t* field = table->GetAddressOf(payload.slot);
    const bool is_vector = payload.place == Place::in_flatbuffer;
    payload.position = round_up(end_ + (is_vector ? length_size : 0), alignment);
    end_ = payload.position + payload.data.size();
    if (!is_vector) {
      store<uint64_t>(field, payload.position);
      continue;
    }
    if (end_ >= FLATBUFFERS_MAX_BUFFER_SIZE - alignment) return false;
    const auto from = static_cast<uint64_t>(field - tables.data());
    store(field, static_cast<flatbuffers::uoffset_t>(payload.position - length_size - from));
  }
  return true;
}

void Payloads::write(Bytes tables, OutputFile& file, const Listener& listener) const {
  file.reserve(end_ + module_.trailer.bytes.size());
  file.write(tables);
  uint64_t written = tables.size();
  for (const Payload& payload : payloads_) {
    const size_t prefix = payload.place == Place::in_flatbuffer ? length_size : 0;
    const std::array length{static_cast<flatbuffers::uoffset_t>(payload.data.size())};
    file.write(Bytes(zeros).first(payload.position - prefix - written));
    file.write(bytes_of(length).first(prefix));
    listener.progress("copying weights", written, end_);
    write_data(payload.data, file);
    written = payload.position + payload.data.size();
  }
  write_trailer(file);
}

void Payloads::write_data(Bytes data, OutputFile& file) const {
  const Source& source = *module_.source;
  if (data.size() >= kernel_copy_size && source.file_of(data) >= 0) {
    return file.copy(source.file_of(data),
                     static_cast<uint64_t>(data.data() - source.bytes().data()), data);
  }
  source.will_read(data);
  file.write(data);
}

void Payloads::write_trailer(OutputFile& file) const {
  const auto& [bytes, old_position] = module_.trailer;
  const auto zip = find_zip_directory(bytes);
  if (!zip || !zip->is_absolute) return write_data(bytes, file);
  std::vector<uint8_t> directory(bytes.begin() + static_cast<ptrdiff_t>(zip->start), bytes.end());
  for (const size_t field : zip->offset_fields) {
    const uint64_t offset = load<uint32_t>(&bytes[field]) - old_position + end_;
    if (offset >= UINT32_MAX)
      fail("the appended zip would lie beyond 4 GiB, where its offsets end");
    store(&directory[field - zip->start], static_cast<uint32_t>(offset));
  }
  write_data(bytes.first(zip->start), file);
  file.write(directory);
}

}  // namespace shaper
