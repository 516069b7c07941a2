#include "ir/support/platform.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <string>
#include <system_error>

#include "ir/support/diagnostics.h"

namespace shaper {

std::optional<int> descriptor_named_by(const std::filesystem::path& path) {
  const std::string name = path.filename();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc{} || end != name.data() + name.size()) return std::nullopt;
  // On Linux, /dev/stdout and /dev/fd are links into /proc, and dangle where that is not mounted.
  for (const char* folder : {"/dev/fd", "/proc/self/fd"}) {
    std::error_code ignored;
    if (path.parent_path() == folder || equivalent(path.parent_path(), folder, ignored))
      return number;
  }
  return std::nullopt;
}

KernelCopier::~KernelCopier() {
  for (const int end : pipe_) {
    if (end >= 0) close(end);
  }
}

#ifdef __linux__

namespace {

std::string path_in_proc(int file) { return fmt::format("/proc/self/fd/{}", file); }

ssize_t splice_some(int from, off_t* offset, int to, size_t size) {
  const ssize_t count = uninterrupted([&] { return splice(from, offset, to, nullptr, size, 0); });
  if (count == 0) fail("the file became shorter while it was being read");
  return count;
}

}  // namespace

void prefer_huge_pages(void* start, size_t size) {
  constexpr size_t huge_page = size_t{1} << 21U;
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
}

// glibc's posix_madvise ignores this advice.
void release_pages(Bytes mapping) {
  madvise(const_cast<uint8_t*>(mapping.data()), mapping.size(), MADV_DONTNEED);
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<size_t>(CPU_COUNT(&cores))
                                                         : 1;
}

// NFS and FAT have no nameless files, and only /proc lets an ordinary user name one.
int open_nameless_file(const std::filesystem::path& folder, mode_t mode) {
  const int file = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (file < 0 || access(path_in_proc(file).c_str(), F_OK) == 0) return file;
  close(file);
  return -1;
}

bool name_file(int file, const std::filesystem::path& name) {
  const std::string self = path_in_proc(file);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// Where the file system cannot do this, glibc's posix_fallocate would write to every block.
bool reserve_space(int file, uint64_t size) {
  return fallocate(file, 0, 0, static_cast<off_t>(size)) == 0 || errno == EOPNOTSUPP;
}

// This is sendfile with a larger pipe. With its own, of 64 KiB, data that moves by other than a
// multiple of that takes half as long again.
std::optional<size_t> KernelCopier::copy(int from, uint64_t offset, int to, size_t size) {
  if (is_refused_) return 0;
  if (pipe_[0] < 0) {
    constexpr int largest_default_pipe = 1 << 20;
    if (pipe2(pipe_.data(), O_CLOEXEC) != 0) return std::nullopt;
    fcntl(pipe_[0], F_SETPIPE_SZ, largest_default_pipe);
  }
  auto position = static_cast<off_t>(offset);
  size_t done = 0;
  for (ssize_t in_pipe = 0; done < size;) {
    if (in_pipe == 0) in_pipe = splice_some(from, &position, pipe_[1], size - done);
    const ssize_t count =
        in_pipe < 0 ? in_pipe : splice_some(pipe_[0], nullptr, to, static_cast<size_t>(in_pipe));
    if (count < 0) {
      // A terminal, and a file opened for appending, take only plain writes.
      is_refused_ = errno == EINVAL;
      return is_refused_ ? std::optional(done) : std::nullopt;
    }
    in_pipe -= count;
    done += static_cast<size_t>(count);
  }
  return done;
}

#else

void prefer_huge_pages(void* /*start*/, size_t /*size*/) {}

void release_pages(Bytes mapping) {
  posix_madvise(const_cast<uint8_t*>(mapping.data()), mapping.size(), POSIX_MADV_DONTNEED);
}

size_t usable_cores() { return static_cast<size_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L)); }

int open_nameless_file(const std::filesystem::path& /*folder*/, mode_t /*mode*/) { return -1; }

bool name_file(int /*file*/, const std::filesystem::path& /*name*/) {
  errno = ENOTSUP;
  return false;
}

bool reserve_space([[maybe_unused]] int file, [[maybe_unused]] uint64_t size) {
#if _POSIX_ADVISORY_INFO > 0
  errno = posix_fallocate(file, 0, static_cast<off_t>(size));
  return errno == 0 || errno == EINVAL || errno == EOPNOTSUPP;
#else
  return true;
#endif
}

std::optional<size_t> KernelCopier::copy(int /*from*/, uint64_t /*offset*/, int /*to*/,
                                         size_t /*size*/) {
  is_refused_ = true;
  return 0;
}

#endif

}  // namespace shaper
