#pragma once

#include <cstddef>
#include <vector>

#include "ir/support/bytes.h"
#include "ir/wire/schema.h"

namespace shaper {

/// The slot of a table's field, counting them from 0.
constexpr Slot slot_of(size_t field) { return static_cast<Slot>((field + 2) * sizeof(Slot)); }

/// Reads a few fields of a flatbuffer that has no schema here, as some metadata is. Objects are
/// known by their positions. Each read is checked: a bad one gives 0 or nothing, and marks the
/// whole as damaged.
class ForeignFlatbuffer {
 public:
  explicit ForeignFlatbuffer(Bytes bytes) : bytes_(bytes), elements_left_(bytes.size()) {}

  [[nodiscard]] bool is_damaged() const { return damaged_; }

  size_t root() { return follow(0); }
  /// Where a table stores a field; 0 if it does not.
  size_t field(size_t table, Slot slot);
  template <class T>
  T scalar(size_t table, Slot slot, T otherwise = 0) {
    const size_t at = field(table, slot);
    return at == 0 ? otherwise : read<T>(at);
  }
  /// The table, vector or string that a field points to; 0 if there is none.
  size_t object(size_t table, Slot slot);
  /// Empty for the position 0.
  std::string_view text(size_t string);
  std::vector<int32_t> int32s(size_t table, Slot slot);
  /// Also for a vector of strings.
  std::vector<size_t> tables(size_t table, Slot slot);

 private:
  template <class T>
  T read(size_t at) {
    damaged_ |= at > bytes_.size() || bytes_.size() - at < sizeof(T);
    return damaged_ ? T{} : load<T>(&bytes_[at]);
  }
  size_t follow(size_t at);
  size_t vtable_of(size_t table);
  /// The positions in a vector whose elements take four bytes.
  std::vector<size_t> elements(size_t table, Slot slot);

  Bytes bytes_;
  /// Bounds the work that many offsets to one vector can ask for.
  size_t elements_left_;
  bool damaged_ = false;
};

}  // namespace shaper
