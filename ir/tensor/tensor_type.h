#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/formula/dim.h"
#include "ir/wire/schema.h"

namespace shaper {

/// A tensor's element type. In the graph, UINT4 always has Circle's code.
using schema::TensorType;

bool is_valid(TensorType type);
TensorType from_wire(TensorType type);
/// Nothing if the format lacks the type.
std::optional<TensorType> to_wire(TensorType type, Format format);

/// As the schema has it: FLOAT32.
std::string_view name_of(TensorType type);
/// As the text form has it: f32.
std::string_view short_name_of(TensorType type);
std::optional<TensorType> type_with_short_name(std::string_view name);

/// The bytes of one element; 0 where elements are packed, or of no fixed size.
size_t byte_width(TensorType type);
/// The bytes of `count` dense elements; nothing where that is not fixed.
std::optional<uint64_t> byte_size(TensorType type, uint64_t count);

/// The values of an unpacked integer type or of BOOL; nothing for other types and for UINT64.
std::optional<Range> integer_range(TensorType type);

inline bool is_index_type(TensorType type) {
  return type == TensorType::INT32 || type == TensorType::INT64;
}

/// Reads and writes one element of a type that has an `integer_range`. Writing wraps.
int64_t load_integer(TensorType type, const uint8_t* at);
void store_integer(TensorType type, uint8_t* at, int64_t value);

}  // namespace shaper
