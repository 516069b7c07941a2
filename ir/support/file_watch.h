#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

namespace shaper {

/// Notices that an open file is written to. Renaming, replacing or deleting it is no change.
class FileWatch {
 public:
  static constexpr std::string_view complaint = "the file changed while it was being read";

  /// `file` must stay open for as long as it is watched.
  FileWatch(int file, const struct stat& status, const std::string& path);
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  [[nodiscard]] bool has_changed() const;

  /// A read of a mapped file that has shrunk raises SIGBUS, and one along offsets that were
  /// overwritten may raise SIGSEGV. From now on, if a watched file has changed, either ends the
  /// process with an error and `exit_status`. For programs: a library leaves signals alone.
  static void exit_on_faults(int exit_status);

 private:
  static void on_fault(int signal);

  int file_;
  struct stat status_;
  std::string error_line_;
};

}  // namespace shaper
