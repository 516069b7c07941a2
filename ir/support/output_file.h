#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "ir/support/platform.h"
#include "ir/support/sink.h"

namespace shaper {

/// A file that appears whole or not at all: until `commit` it has no name, so that a failure or a
/// signal leaves the old file and nothing else. Where files must have names, it has a hidden one,
/// which only a signal leaves behind. A symbolic link is followed. A device, a pipe, an open
/// descriptor such as /dev/stdout, and `-` for standard output are written directly.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  /// Claims the space up front, which is quicker and finds a full disk early.
  void reserve(uint64_t size) override;
  void write(Bytes bytes) override;
  bool seek(uint64_t position) override;
  void write(std::string_view text) { write(bytes_of(text)); }
  /// What lies in the source's file is copied inside the kernel.
  void copy(const Source& source, Bytes data) override;
  void commit();
  /// Commits both files. Whatever can run out of space is done before either gets its name.
  void commit_with(OutputFile& other);

 private:
  void open_beside_target();
  void flush();
  void name_temporarily();
  void write_through(Bytes bytes);
  void check(bool succeeded) const;

  std::string path_;
  std::filesystem::path target_;  ///< Empty when writing directly.
  std::filesystem::path temporary_;
  bool temporary_exists_ = false;
  int file_ = -1;
  KernelCopier copier_;
  std::string pending_;
};

}  // namespace shaper
