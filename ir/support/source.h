#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "ir/support/bytes.h"
#include "ir/support/derived_data.h"

namespace shaper {

class FileWatch;
struct Listener;

/// The bytes that a module was read from, and the weights that are derived from them.
class Source {
 public:
  /// Maps the file, or reads one that cannot be mapped. `-` is standard input.
  static std::unique_ptr<Source> open(const std::string& path);
  /// Reads it into memory, so that nothing that happens to the file matters afterwards.
  static std::unique_ptr<Source> read(const std::string& path, const Listener& listener);
  explicit Source(std::string contents);
  /// Some of the bytes of `whole`, as a model is of its bundle.
  Source(std::shared_ptr<const Source> whole, Bytes part);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  /// Keeps alive the source of a model that is joined to this one, and serves its bytes too.
  void include(std::shared_ptr<const Source> other) { included_.push_back(std::move(other)); }
  [[nodiscard]] size_t included() const { return included_.size(); }
  void keep_included(size_t count) { included_.resize(count); }
  /// The whole file or text that `part` lies in; null if there is none.
  [[nodiscard]] const Source* holder_of(Bytes part) const;
  /// The open file, from which the kernel can copy; otherwise -1.
  [[nodiscard]] int file() const { return file_; }
  /// Fails if the file was written to since it was opened, as the mapping then shows other bytes.
  void check_unchanged() const;

  /// To be called for what is read among the weights, since the kernel maps up to two megabytes
  /// around each page. Now and then this gives all pages back; they are read again on demand.
  /// Derived data is stored by this, and takes memory from then on.
  void will_read(Bytes part) const;
  /// The same bytes, to be read before `scratch` is used again. Derived data is not stored.
  Bytes peek(Bytes part, std::vector<uint8_t>& scratch) const;
  /// Hands over data of any size piece by piece, for as long as `read` returns true. A piece may be
  /// a copy that lasts only for that call.
  bool read_in_pieces(Bytes data, const std::function<bool(Bytes)>& read) const;
  /// Gives all pages of the file back now.
  void unload() const;
  /// For a walk over all tables. The graph has all that is often needed of them, so the file's
  /// pages need not add to it.
  static constexpr size_t tables_between_unloads = size_t{1} << 14U;

  [[nodiscard]] DerivedData& derived() const { return derived_; }

 private:
  Source();

  /// What this is a part of, or else itself.
  [[nodiscard]] const Source& whole() const { return whole_ ? whole_->whole() : *this; }
  void for_each_whole(const auto& visit) const;
  void count_pages(Bytes part) const;
  void release() const;

  std::shared_ptr<const Source> whole_;
  std::vector<std::shared_ptr<const Source>> included_;
  std::string contents_;
  int file_ = -1;
  std::unique_ptr<FileWatch> watch_;
  Bytes bytes_;
  mutable DerivedData derived_{*this};
  mutable std::mutex pages_mutex_;  ///< Copies of a module read one file from several threads.
  /// The blocks of two megabytes in which reads began or ended since the pages were given back,
  mutable std::vector<size_t> blocks_met_;
  mutable size_t blocks_mapped_ = 0;  ///< and how many those reads covered.
};

}  // namespace shaper
