#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "ir/wire/builder.h"

namespace shaper {

/// Builds a flatbuffer in which equal objects are one object, as far as the limit of
/// ir/wire/unfolding.h allows. Each call must stand for one reference to its result.
class SharingBuilder {
 public:
  Offset table(const TableType& type, const FieldValues& fields);
  /// A string, or a vector of scalars. The elements must outlive the builder.
  Offset vector(const Field& field, Bytes elements);
  /// These two always make a new vector.
  Offset own_vector(const Field& field, Bytes elements);
  Offset own_vector(std::span<const Offset> tables);

  Bytes finish(Offset root, Format format);

 private:
  /// Counts one more reference, and says whether an object that is there already may serve it.
  bool may_share(uint64_t unfolded_size);

  Builder builder_;
  uint64_t unfolded_size_ = 0;
  std::map<const TableType*, std::unordered_map<std::string, Offset>> tables_;
  /// By the size of an element, which is 0 for strings, and the alignment.
  std::map<std::pair<size_t, size_t>, std::unordered_map<std::string_view, Offset>> vectors_;
};

}  // namespace shaper
