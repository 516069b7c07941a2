#include "ir/support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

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
constexpr mode_t default_mode = 0666;
constexpr int max_links = 40;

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
    if (exists && file_ >= 0) fchmod(file_, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  }
  check(file_ >= 0);
}

void OutputFile::open_beside_target() {
  target_ = behind_links(path_);
  const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  temporary_ = folder / fmt::format(".circle-shaper-{}-{}", getpid(), fmt::ptr(this));
  file_ = open_nameless_file(folder, default_mode);
  if (file_ >= 0) return;
  file_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, default_mode);
  temporary_exists_ = file_ >= 0;
}

OutputFile::~OutputFile() {
  if (temporary_exists_) unlink(temporary_.c_str());
  close(file_);
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", path_ == "-" ? "to standard output" : quote(path_), reason);
}

void OutputFile::reserve(uint64_t size) {
  if (target_.empty()) return;
  check(reserve_space(file_, size));
}

void OutputFile::write(Bytes bytes) {
  if (pending_.size() + bytes.size() > buffer_size) flush();
  if (bytes.size() > buffer_size) return write_through(bytes);
  pending_ += as_text(bytes);
}

bool OutputFile::seek(uint64_t position) {
  if (target_.empty()) return false;
  flush();
  check(lseek(file_, static_cast<off_t>(position), SEEK_SET) >= 0);
  return true;
}

void OutputFile::flush() {
  write_through(bytes_of(pending_));
  pending_.clear();
}

void OutputFile::write_through(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return ::write(file_, bytes.data(), bytes.size()); });
    check(count > 0);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void OutputFile::copy(const Source& source, Bytes data) {
  const Source* holder = data.size() >= kernel_copy_size ? source.holder_of(data) : nullptr;
  if (holder != nullptr && holder->file() >= 0) {
    flush();
    const auto offset = static_cast<uint64_t>(data.data() - holder->bytes().data());
    const std::optional<size_t> copied = copier_.copy(holder->file(), offset, file_, data.size());
    check(copied.has_value());
    data = data.subspan(copied.value_or(0));
  }
  source.read_in_pieces(data, [this](Bytes piece) {
    write(piece);
    return true;
  });
}

void OutputFile::name_temporarily() {
  if (target_.empty() || temporary_exists_) return;
  check(name_file(file_, temporary_));
  temporary_exists_ = true;
}

void OutputFile::commit() {
  flush();
  if (target_.empty()) return;
  const SignalsBlocked blocked;
  name_temporarily();
  check(rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_exists_ = false;
}

void OutputFile::commit_with(OutputFile& other) {
  if (!target_.empty() && !other.target_.empty() &&
      target_.filename() == other.target_.filename()) {
    std::error_code ignored;
    if (weakly_canonical(absolute(target_), ignored) ==
        weakly_canonical(absolute(other.target_), ignored))
      fail("{} and {} are the same file", quote(path_), quote(other.path_));
  }
  flush();
  other.flush();
  const SignalsBlocked blocked;
  name_temporarily();
  other.commit();
  commit();
}

}  // namespace shaper
