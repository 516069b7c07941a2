#pragma once

// What goes beyond POSIX. On Linux these use its own calls, and elsewhere the POSIX call, if any.

#include <sys/types.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "ir/support/bytes.h"

namespace shaper {

/// Repeats a system call for as long as a signal interrupts it.
template <class Call>
ssize_t uninterrupted(const Call& call) {
  while (true) {
    if (const ssize_t result = call(); result >= 0 || errno != EINTR) return result;
  }
}

/// For a large array that is about to be filled. On a large graph, page faults and TLB misses
/// otherwise take a third of the time.
void prefer_huge_pages(void* start, size_t size);

/// Gives back the pages of a read-only mapping of a file. They are read again on demand.
void release_pages(Bytes mapping);

/// How many this process may run on.
size_t usable_cores();

/// The number in a path such as /dev/fd/1.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);

/// A new file in `folder` for writing, which vanishes when it is closed unless `name_file` was
/// called. It is -1 if the system cannot make or name such a file there.
int open_nameless_file(const std::filesystem::path& folder, mode_t mode);
/// False, with `errno` set, on failure.
[[nodiscard]] bool name_file(int file, const std::filesystem::path& name);

/// Claims disk space, if the file system can. False, with `errno` set, on failure.
[[nodiscard]] bool reserve_space(int file, uint64_t size);

/// Copies from files to one output without bringing the data into the process.
class KernelCopier {
 public:
  KernelCopier() = default;
  KernelCopier(const KernelCopier&) = delete;
  KernelCopier& operator=(const KernelCopier&) = delete;
  ~KernelCopier();

  /// How many bytes were written. That is fewer than `size` if the kernel cannot copy between these
  /// two, and the caller then writes the rest. Nothing, with `errno` set, on failure.
  std::optional<size_t> copy(int from, uint64_t offset, int to, size_t size);

 private:
  std::array<int, 2> pipe_{-1, -1};
  bool is_refused_ = false;
};

}  // namespace shaper
