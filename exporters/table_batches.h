#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/support/sink.h"
#include "ir/wire/builder.h"

namespace shaper {

/// The tables of very long lists, which would take as much memory as they do in the file.
///
/// They follow the other tables, the *head*, in batches. A batch is built once for its size and the
/// places of its tables, which the head needs, and again to be written.
class TableBatches {
 public:
  static constexpr size_t least_length = size_t{1} << 14U;

  struct List {
    size_t length = 0;
    /// Builds one table. It must give the same bytes each time.
    std::function<Offset(Builder&, size_t index)> build;
    /// Whether a table is to be in the head, where alone a placeholder can be filled in.
    std::function<bool(size_t index)> is_in_head;
  };

  /// `source` has what the tables are copied from.
  explicit TableBatches(const Source& source) : source_(source) {}

  /// Returns the list's vector in the head, which `lay_out` completes.
  Offset add(Builder& head, const Field& field, List list);
  /// Returns where the last batch ends in the file.
  uint64_t lay_out(std::span<uint8_t> head);
  /// Writes what follows the head.
  void write(Sink& file) const;

 private:
  struct Batch {
    size_t list = 0;
    size_t first = 0;
    size_t count = 0;
    size_t size = 0;  ///< 0 for one in the head.
    uint64_t position = 0;
  };

  /// Notes each table in `offsets`.
  void build(const Batch& batch, Builder& builder, std::span<Offset> offsets) const;
  /// Likewise in a builder of its own, and returns its bytes.
  Bytes build_alone(const Batch& batch, Builder& builder, std::span<Offset> offsets) const;

  const Source& source_;
  std::vector<List> lists_;
  std::vector<Offset> vectors_;  ///< Of each list.
  std::vector<Batch> batches_;
  uint64_t start_ = 0;
};

}  // namespace shaper
