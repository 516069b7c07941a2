#include "exporters/payloads.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/support/zip.h"
#include "ir/support/zip_records.h"
#include "ir/wire/end_padding.h"

namespace shaper {
namespace {

/// An NPU's driver may map its bytecode, so it keeps the alignment that it has, up to any page
/// size.
constexpr size_t most_bytecode_alignment = size_t{1} << 16U;
/// Smaller custom options stay in the flatbuffer, where every runtime finds them.
constexpr size_t large_options_size = size_t{1} << 20U;

constexpr size_t length_size = sizeof(flatbuffers::uoffset_t);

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

[[gnu::noinline]] Bytes Payloads::options_of(const Node& node) {
  const auto place = find_bytecode(node);
  if (!place) return node.custom_options;
  const Bytes file = module_.source->bytes();
  if (!flatbuffers::BufferHasIdentifier(file.data(), identifier_of(module_.format)))
    fail("its option bytecode_offset is a position in a file, which a text model does not have");
  Payload& bytecode = bytecodes_[*place];
  bytecode.data = file.subspan(place->offset, place->size);
  bytecode.alignment = std::clamp(size_t{1} << std::countr_zero(place->offset), bytecode.alignment,
                                  most_bytecode_alignment);
  return bytecode.dispatch_options.emplace_back(
      copied_options_.emplace_back(node.custom_options.begin(), node.custom_options.end()));
}

[[gnu::noinline]] Offset Payloads::finish(TableWriter& table, Slots slots, Bytes data,
                                          Place place) {
  if (data.data() == nullptr) return table.finish();
  const Slot slot = place == Place::in_flatbuffer ? slots.data : slots.offset;
  table.placeholder(slot);
  if (place == Place::out_of_line) table.scalar(slots.size, std::ssize(data));
  payloads_.push_back({.data = data, .table = table.finish(), .slot = slot, .place = place});
  return payloads_.back().table;
}

bool Payloads::lay_out(std::span<uint8_t> tables, uint64_t start) {
  std::ranges::stable_sort(payloads_, {}, &Payload::place);
  for (const Payload& bytecode : bytecodes_ | std::views::values) payloads_.push_back(bytecode);
  end_ = start_ = start;
  for (Payload& payload : payloads_) {
    const bool is_vector = payload.place == Place::in_flatbuffer;
    payload.position = round_up(end_ + (is_vector ? length_size : 0), payload.alignment);
    end_ = payload.position + payload.data.size();
    for (const auto options : payload.dispatch_options)
      set_bytecode_offset(options, payload.position);
    if (payload.table == 0) continue;
    auto* table = reinterpret_cast<flatbuffers::Table*>(&tables[tables.size() - payload.table]);
    uint8_t* field = table->GetAddressOf(payload.slot);
    if (!is_vector) {
      store<uint64_t>(field, payload.position);
      continue;
    }
    if (end_ >= FLATBUFFERS_MAX_BUFFER_SIZE - end_padding) return false;
    const auto from = static_cast<uint64_t>(field - tables.data());
    store(field, static_cast<flatbuffers::uoffset_t>(payload.position - length_size - from));
  }
  end_ += end_padding;
  return true;
}

void Payloads::write(Sink& file, const Listener& listener) const {
  uint64_t written = start_;
  for (const Payload& payload : payloads_) {
    const size_t prefix = payload.place == Place::in_flatbuffer ? length_size : 0;
    const std::array length{static_cast<flatbuffers::uoffset_t>(payload.data.size())};
    file.write_zeros(payload.position - prefix - written);
    file.write(bytes_of(length).first(prefix));
    listener.progress("copying weights", written, end_);
    file.append(*module_.source, payload.data);
    written = payload.position + payload.data.size();
  }
  file.write_zeros(end_padding);
  write_trailer(file);
}

void Payloads::write_trailer(Sink& file) const {
  const auto& [bytes, old_position] = module_.trailer;
  const auto zip = read_appended_zip(bytes);
  if (!zip || !zip->is_absolute()) return file.copy(*module_.source, bytes);
  const Bytes old = bytes.subspan(zip->directory);
  std::vector<uint8_t> directory(old.begin(), old.end());
  const auto move = [&](const uint8_t* field) {
    const uint64_t offset = load<uint32_t>(field) - old_position + end_;
    if (offset >= UINT32_MAX)
      fail("the appended zip would lie beyond 4 GiB, where its offsets end");
    store(directory.data() + (field - old.data()), static_cast<uint32_t>(offset));
  };
  for (const ZipFile& each : zip->files) move(&each.records.entry[zip::entry::header_offset]);
  move(&zip->end[zip::end_record::directory_offset]);
  file.copy(*module_.source, bytes.first(zip->directory));
  file.write(directory);
}

}  // namespace shaper
