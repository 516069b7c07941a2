#include "ir/support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <optional>
#include <system_error>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

namespace fs = std::filesystem;

constexpr size_t buffer_size = size_t{1} << 18U;
/// Below this, a copy in memory is cheaper than a system call.
constexpr size_t kernel_copy_size = size_t{1} << 15U;
/// The most that Linux grants by default.
constexpr int pipe_size = 1 << 20;
constexpr mode_t default_mode = 0666;
constexpr int max_links = 40;

/// The number in a path such as /dev/fd/1.
std::optional<int> descriptor_named_by(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  std::error_code ignored;
  const bool is_one =
      std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{} &&
      fs::equivalent(path.parent_path(), "/proc/self/fd", ignored);
  return is_one ? std::optional(number) : std::nullopt;
}

/// Unlike `canonical`, this also follows a link to a file that does not exist yet, and stops at a
/// descriptor.
fs::path behind_links(fs::path path) {
  for (int i = 0; i < max_links && !descriptor_named_by(path); ++i) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

/// Holds back signals while a file is between its two names.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat old{};
  // A descriptor is shared, not opened anew, so that `>>` appends.
  if (const auto descriptor =
          path_ == "-" ? STDOUT_FILENO : descriptor_named_by(behind_links(path_))) {
    file_ = fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
  } else if (const bool exists = stat(path_.c_str(), &old) == 0; exists && !S_ISREG(old.st_mode)) {
    file_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    check(exists || errno == ENOENT);
    open_beside_target();
    if (exists && file_ >= 0) fchmod(file_, old.st_mode & ACCESSPERMS);
  }
  check(file_ >= 0);
}

void OutputFile::open_beside_target() {
  target_ = behind_links(path_);
  const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  temporary_ = folder / fmt::format(".circle-shaper-{}-{}", gettid(), fmt::ptr(this));
  file_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, default_mode);
  if (file_ >= 0 || errno != EOPNOTSUPP) return;
  // NFS and FAT have no nameless files.
  file_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, default_mode);
  temporary_exists_ = file_ >= 0;
}

OutputFile::~OutputFile() {
  if (temporary_exists_) unlink(temporary_.c_str());
  close(file_);
  for (const int end : pipe_) {
    if (end >= 0) close(end);
  }
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", path_ == "-" ? "to standard output" : quote(path_), reason);
}

void OutputFile::reserve(uint64_t size) {
  if (target_.empty()) return;
  check(fallocate(file_, 0, 0, static_cast<off_t>(size)) == 0 || errno == EOPNOTSUPP);
}

void OutputFile::write(Bytes bytes) {
  if (pending_.size() + bytes.size() > buffer_size) flush();
  if (bytes.size() > buffer_size) return write_through(bytes);
  pending_ += as_text(bytes);
}

void OutputFile::flush() {
  write_through(bytes_of(pending_));
  pending_.clear();
}

void OutputFile::write_through(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file_, bytes.data(), bytes.size()));
    check(count > 0);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

size_t OutputFile::splice_some(int from, off_t* offset, int to, size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(splice(from, offset, to, nullptr, size, 0));
  // A terminal, and a file opened for appending, take only plain writes.
  can_splice_ = count >= 0 || errno != EINVAL;
  if (!can_splice_) return 0;
  if (count == 0) fail("the file became shorter while it was being read");
  check(count > 0);
  return static_cast<size_t>(count);
}

void OutputFile::copy(const Source& source, Bytes data) {
  if (const int file = source.file_of(data); file >= 0 && data.size() >= kernel_copy_size)
    return splice_from(file, static_cast<uint64_t>(data.data() - source.whole().bytes().data()),
                       data);
  source.will_read(data);
  write(data);
}

// This is sendfile with a larger pipe. With its own, of 64 KiB, data that moves by other than a
// multiple of that takes half as long again.
void OutputFile::splice_from(int file, uint64_t offset, Bytes same_bytes) {
  flush();
  if (pipe_[0] < 0) {
    check(pipe2(pipe_.data(), O_CLOEXEC) == 0);
    fcntl(pipe_[0], F_SETPIPE_SZ, pipe_size);
  }
  auto from = static_cast<off_t>(offset);
  size_t in_pipe = 0;
  while (!same_bytes.empty() && can_splice_) {
    if (in_pipe == 0) in_pipe = splice_some(file, &from, pipe_[1], same_bytes.size());
    if (!can_splice_) break;
    const size_t count = splice_some(pipe_[0], nullptr, file_, in_pipe);
    in_pipe -= count;
    same_bytes = same_bytes.subspan(count);
  }
  write_through(same_bytes);
}

void OutputFile::commit() {
  flush();
  if (target_.empty()) return;
  const SignalsBlocked blocked;
  if (!temporary_exists_) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_);
    check(linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    temporary_exists_ = true;
  }
  check(rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_exists_ = false;
}

}  // namespace shaper
