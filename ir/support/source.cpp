#include "ir/support/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "ir/support/diagnostics.h"
#include "ir/support/file_watch.h"
#include "ir/support/platform.h"

namespace shaper {
namespace {

constexpr size_t block_size = size_t{1} << 21U;
constexpr size_t most_blocks_mapped = 12;

[[noreturn]] void fail_to_read() {
  fail("cannot read it: {}", std::generic_category().message(errno));
}

/// `size` is a guess.
std::string read_to_end(int file, size_t size, const Listener& listener) {
  std::string contents;
  contents.reserve(size);
  prefer_huge_pages(contents.data(), size);
  std::array<char, size_t{1} << 16U> chunk{};
  while (const ssize_t count = ::read(file, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail_to_read();
    if (count > 0) contents.append(chunk.data(), static_cast<size_t>(count));
    // An interrupted read counts as the end of a stage, since the next may block for ever.
    const size_t total = std::max(size, contents.size() + 1);
    listener.progress("reading", count < 0 ? total : contents.size(), total);
  }
  return contents;
}

int open_input(const std::string& path) {
  return path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                     : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

struct stat status_of_input(int file) {
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) fail_to_read();
  if (S_ISDIR(status.st_mode)) fail("this is a folder, not a model file");
  return status;
}

}  // namespace

Source::Source() = default;

Source::Source(std::string contents)
    : contents_(std::move(contents)), bytes_(bytes_of(contents_)) {}

Source::Source(std::shared_ptr<const Source> whole, Bytes part)
    : whole_(std::move(whole)), included_(whole_->included_), bytes_(part) {}

std::unique_ptr<Source> Source::open(const std::string& path) {
  std::unique_ptr<Source> source(new Source);
  source->file_ = open_input(path);
  const struct stat status = status_of_input(source->file_);
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(source->file_, 0, SEEK_CUR) != 0)
    return std::make_unique<Source>(read_to_end(source->file_, 0, {}));
  source->watch_ = std::make_unique<FileWatch>(source->file_, status, path);
  const auto size = static_cast<size_t>(status.st_size);
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source->file_, 0);
  if (mapping == MAP_FAILED) fail_to_read();
  source->bytes_ = {static_cast<const uint8_t*>(mapping), size};
  return source;
}

std::unique_ptr<Source> Source::read(const std::string& path, const Listener& listener) {
  Source opened;
  opened.file_ = open_input(path);
  const struct stat status = status_of_input(opened.file_);
  if (S_ISREG(status.st_mode))
    opened.watch_ = std::make_unique<FileWatch>(opened.file_, status, path);
  std::string contents = read_to_end(opened.file_, static_cast<size_t>(status.st_size), listener);
  opened.check_unchanged();
  return std::make_unique<Source>(std::move(contents));
}

Source::~Source() {
  if (file_ < 0) return;
  watch_.reset();
  if (!bytes_.empty()) munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size());
  close(file_);
}

// It leaves alone what `whole_` has included since, as another thread may be doing that.
void Source::for_each_whole(const auto& visit) const {
  visit(whole());
  for (const auto& other : included_) other->for_each_whole(visit);
}

const Source* Source::holder_of(Bytes part) const {
  const std::less_equal<> in_order;
  const Source* holder = nullptr;
  for_each_whole([&](const Source& each) {
    if (in_order(each.bytes_.data(), part.data()) &&
        in_order(part.data() + part.size(), each.bytes_.data() + each.bytes_.size()))
      holder = &each;
  });
  return holder;
}

void Source::check_unchanged() const {
  for_each_whole([&](const Source& each) {
    if (!each.watch_ || !each.watch_->has_changed()) return;
    fail("{}{}", &each == &whole() ? "" : "a model that was joined to it: ", FileWatch::complaint);
  });
}

void Source::will_read(Bytes part) const {
  if (derived_.has(part)) return derived_.store(part);
  if (const Source* holder = holder_of(part)) holder->count_pages(part);
}

void Source::count_pages(Bytes part) const {
  if (file_ < 0) return;
  const std::scoped_lock lock(pages_mutex_);
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t first = offset / block_size;
  const size_t last = (offset + part.size()) / block_size;
  const auto was_met = [this](size_t block) { return std::ranges::count(blocks_met_, block) > 0; };
  if (last - first <= 1 && was_met(first) && was_met(last)) return;
  if (blocks_mapped_ >= most_blocks_mapped) release();
  blocks_mapped_ += last - first + (was_met(first) ? 0 : 1);
  blocks_met_.insert(blocks_met_.end(), {first, last});
}

void Source::unload() const {
  for_each_whole([](const Source& each) {
    if (each.file_ < 0) return;
    const std::scoped_lock lock(each.pages_mutex_);
    each.release();
  });
}

void Source::release() const {
  release_pages(bytes_);
  blocks_met_.clear();
  blocks_mapped_ = 0;
}

Bytes Source::peek(Bytes part, std::vector<uint8_t>& scratch) const {
  if (derived_.has(part)) return derived_.read(part, scratch);
  will_read(part);
  return part;
}

bool Source::read_in_pieces(Bytes data, const std::function<bool(Bytes)>& read) const {
  std::vector<uint8_t> scratch;
  for (size_t at = 0; at < data.size(); at += block_size) {
    const Bytes piece = data.subspan(at, std::min(block_size, data.size() - at));
    if (!read(peek(piece, scratch))) return false;
  }
  return true;
}

}  // namespace shaper
