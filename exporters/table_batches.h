#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/support/sink.h"
#include "ir/wire/builder.h"

namespace shaper {

/// The tables of very long lists, which would take as much memory as they do in the file.
///
/// They follow the other tables, the *head*, in batches. The head needs the places of their tables,
/// so it is written last, or else each batch is built a second time.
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
  /// Returns where the last batch ends. Writes the batches to `file`, if that is given, which must
  /// stand where the head ends.
  uint64_t lay_out(std::span<uint8_t> head, Sink* file);
  /// Writes them after the head, where `lay_out` has not.
  void write(Sink& file) const;

 private:
  struct Batch {
    size_t list = 0;
    size_t first = 0;
    size_t count = 0;
    bool is_in_head = false;
    size_t size = 0;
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
