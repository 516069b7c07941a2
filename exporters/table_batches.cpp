#include "exporters/table_batches.h"

#include <algorithm>
#include <ranges>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t batch_length = 4096;
constexpr size_t batch_capacity = 256 * batch_length;
/// The most that a field of the schemas asks for. A builder aligns from the end of its bytes.
constexpr size_t batch_alignment = 16;

}  // namespace

void TableBatches::build(const Batch& batch, Builder& builder, std::span<Offset> offsets) const {
  source_.unload();
  for (size_t i = 0; i < batch.count; ++i)
    offsets[i] = lists_[batch.list].build(builder, batch.first + i);
}

Bytes TableBatches::build_alone(const Batch& batch, Builder& builder,
                                std::span<Offset> offsets) const {
  build(batch, builder, offsets);
  return {builder.GetCurrentBufferPointer(), builder.GetSize()};
}

Offset TableBatches::add(Builder& head, const Field& field, List list) {
  const List& added = lists_.emplace_back(std::move(list));
  std::vector<Offset> offsets(added.length);
  for (size_t first = 0; first < added.length; first += batch_length) {
    Batch batch{.list = lists_.size() - 1,
                .first = first,
                .count = std::min(batch_length, added.length - first)};
    batch.is_in_head =
        added.is_in_head &&
        std::ranges::any_of(std::views::iota(first, first + batch.count), added.is_in_head);
    if (batch.is_in_head) build(batch, head, std::span(offsets).subspan(first));
    batches_.push_back(batch);
  }
  return vectors_.emplace_back(head.vector(field, bytes_of(offsets)));
}

// Until now, an entry of a vector counts back from the end of its table's builder.
uint64_t TableBatches::lay_out(std::span<uint8_t> head, Sink* file) {
  uint64_t end = start_ = head.size();
  for (Batch& batch : batches_) {
    const size_t entries = head.size() - vectors_[batch.list] + (1 + batch.first) * sizeof(Offset);
    std::vector<Offset> offsets(batch.count);
    if (batch.is_in_head) {
      std::memcpy(offsets.data(), &head[entries], batch.count * sizeof(Offset));
    } else {
      Builder builder(batch_capacity);
      const Bytes tables = build_alone(batch, builder, offsets);
      batch.size = tables.size();
      batch.position = round_up(end + batch.size, batch_alignment) - batch.size;
      if (file != nullptr) {
        file->write_zeros(batch.position - end);
        file->write(tables);
      }
      end = batch.position + batch.size;
    }
    if (end >= FLATBUFFERS_MAX_BUFFER_SIZE)
      fail("the model's tables do not fit in the 2 GiB of a flatbuffer");
    const uint64_t own_end = batch.is_in_head ? head.size() : end;
    for (size_t i = 0; i < batch.count; ++i) {
      const size_t at = entries + i * sizeof(Offset);
      store(&head[at], static_cast<Offset>(own_end - offsets[i] - at));
    }
  }
  return end;
}

void TableBatches::write(Sink& file) const {
  uint64_t written = start_;
  for (const Batch& batch : batches_) {
    if (batch.is_in_head) continue;
    Builder builder(batch_capacity);
    std::vector<Offset> offsets(batch.count);
    const Bytes tables = build_alone(batch, builder, offsets);
    // The tables are read from the file again, so that is the only thing that can have changed.
    if (tables.size() != batch.size) {
      source_.check_unchanged();
      fail<InternalError>("a batch of tables came out with another size the second time");
    }
    file.write_zeros(batch.position - written);
    file.write(tables);
    written = batch.position + batch.size;
  }
}

}  // namespace shaper
