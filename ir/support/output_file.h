#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>

#include "ir/support/sink.h"

namespace shaper {

/// A file that appears whole or not at all: until `commit` it has no name, so that a failure or a
/// signal leaves the old file and nothing else. A symbolic link is followed. A device, a pipe, an
/// open descriptor such as /dev/stdout, and `-` for standard output are written directly.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  /// Claims the space up front, which is quicker and finds a full disk early.
  void reserve(uint64_t size) override;
  void write(Bytes bytes) override;
  void write(std::string_view text) { write(bytes_of(text)); }
  /// What lies in the source's file is copied inside the kernel.
  void copy(const Source& source, Bytes data) override;
  void commit();

 private:
  void open_beside_target();
  void splice_from(int file, uint64_t offset, Bytes same_bytes);
  void flush();
  void write_through(Bytes bytes);
  size_t splice_some(int from, off_t* offset, int to, size_t size);
  void check(bool succeeded) const;

  std::string path_;
  std::filesystem::path target_;  ///< Empty when writing directly.
  std::filesystem::path temporary_;
  bool temporary_exists_ = false;
  int file_ = -1;
  std::array<int, 2> pipe_{-1, -1};  ///< For `splice_from`, which opens it.
  bool can_splice_ = true;
  std::string pending_;
};

}  // namespace shaper
