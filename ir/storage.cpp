#include "ir/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "ir/diagnostics.h"

namespace shaper {
namespace {

[[noreturn]] void fail_to_read() {
  fail("cannot read it: {}", std::generic_category().message(errno));
}

std::string read_to_end(int file) {
  std::string contents;
  std::array<char, size_t{1} << 16U> chunk{};
  while (const ssize_t count = read(file, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail_to_read();
    if (count > 0) contents.append(chunk.data(), static_cast<size_t>(count));
  }
  return contents;
}

}  // namespace

Source::Source(std::string contents)
    : contents_(std::move(contents)), bytes_(bytes_of(contents_)) {}

std::unique_ptr<Source> Source::open(const std::string& path) {
  if (path == "-") return std::make_unique<Source>(read_to_end(STDIN_FILENO));
  std::unique_ptr<Source> source(new Source);
  source->file_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  if (source->file_ < 0 || fstat(source->file_, &status) != 0) fail_to_read();
  if (S_ISDIR(status.st_mode)) fail("this is a folder, not a model file");
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    return std::make_unique<Source>(read_to_end(source->file_));
  }
  const auto size = static_cast<size_t>(status.st_size);
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source->file_, 0);
  if (mapping == MAP_FAILED) fail_to_read();
  source->bytes_ = {static_cast<const uint8_t*>(mapping), size};
  return source;
}

Source::~Source() {
  if (file_ < 0) return;
  if (!bytes_.empty()) munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size());
  close(file_);
}

int Source::file_of(Bytes part) const {
  const std::less_equal<> in_order;
  const bool inside = in_order(bytes_.data(), part.data()) &&
                      in_order(part.data() + part.size(), bytes_.data() + bytes_.size());
  return inside ? file_ : -1;
}

void Source::release_pages() const {
  if (file_ >= 0) madvise(const_cast<uint8_t*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

std::span<uint8_t> Storage::allocate(size_t size) {
  const std::span bytes(static_cast<uint8_t*>(memory_.allocate(std::max<size_t>(size, 1))), size);
  std::ranges::fill(bytes, 0);
  return bytes;
}

Bytes Storage::keep(Bytes bytes) {
  const auto copy = allocate(bytes.size());
  std::ranges::copy(bytes, copy.begin());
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

Record Storage::finish(Builder& builder, const TableType& type, Offset table) {
  builder.Finish(flatbuffers::Offset<void>(table));
  const Bytes kept = keep(Bytes(builder.GetBufferPointer(), builder.GetSize()));
  return {type, flatbuffers::GetRoot<flatbuffers::Table>(kept.data())};
}

}  // namespace shaper
