#pragma once

#include <flatbuffers/flexbuffers.h>

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper {

/// A FlexBuffer map, as custom operators and composites have their attributes.
class FlexMap {
 public:
  using Scalar = std::variant<bool, int64_t, double, std::string>;
  using Value = std::variant<Scalar, std::vector<Scalar>>;
  using Entry = std::pair<std::string_view, flexbuffers::Reference>;
  using Changes = std::map<std::string, Value, std::less<>>;

  /// Longer attributes are data.
  static constexpr size_t most_bytes = size_t{1} << 16U;
  /// A list that the converter held as a tensor is a map, with the elements under this key.
  static constexpr const char* tensor_data = "TENSOR_DATA";

  /// Nothing for bytes that are damaged, too many, or another kind of FlexBuffer.
  static std::optional<FlexMap> read(Bytes bytes);

  /// They view this map.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// The map with these entries changed or added. A list stays of its kind.
  [[nodiscard]] std::vector<uint8_t> with(const Changes& changes) const;

 private:
  explicit FlexMap(Bytes bytes) : bytes_(bytes.begin(), bytes.end()) {}

  std::vector<uint8_t> bytes_;  ///< A copy is aligned, as the verifier demands.
};

/// Calls `visit` with a vector of any kind. False for another value.
template <class Visit>
bool visit_vector(flexbuffers::Reference value, Visit visit) {
  if (value.IsUntypedVector()) visit(value.AsVector());
  if (value.IsTypedVector()) visit(value.AsTypedVector());
  if (value.IsFixedTypedVector()) visit(value.AsFixedTypedVector());
  return value.IsUntypedVector() || value.IsTypedVector() || value.IsFixedTypedVector();
}

}  // namespace shaper
