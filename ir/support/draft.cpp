#include "ir/support/draft.h"

#include "ir/support/zip.h"

namespace shaper {

void Draft::write(Bytes bytes) {
  pieces_.back().written += as_text(bytes);
  size_ += bytes.size();
}

void Draft::copy(const Source& source, Bytes data) {
  if (source.holder_of(data) == nullptr) return write(data);
  refer_to(source, data);
}

void Draft::refer_to(const Source& source, Bytes data) {
  pieces_.back().source = &source;
  pieces_.back().copied = data;
  pieces_.emplace_back();
  size_ += data.size();
}

uint32_t Draft::checksum() const {
  uint32_t sum = 0;
  for (const auto& [written, source, copied] : pieces_) {
    sum = checksum_of(bytes_of(written), sum);
    if (source != nullptr) sum = checksum_of(*source, copied, sum);
  }
  return sum;
}

void Draft::write_to(Sink& sink) const {
  for (const auto& [written, source, copied] : pieces_) {
    sink.write(bytes_of(written));
    if (source != nullptr) sink.append(*source, copied);
  }
}

uint32_t checksum_of(const Source& source, Bytes data, uint32_t before) {
  source.read_in_pieces(data, [&](Bytes piece) {
    before = checksum_of(piece, before);
    return true;
  });
  return before;
}

}  // namespace shaper
