#include "ir/tensor/tensor_type.h"

#include <algorithm>
#include <array>

#include "ir/support/bytes.h"

namespace shaper {
namespace {

struct TypeInfo {
  TensorType type;
  std::string_view short_name;
  uint8_t block_bytes = 0;  ///< 0 where the size is not fixed.
  uint8_t block_elements = 1;
  std::optional<Range> range;
};

template <class T>
constexpr TypeInfo integer(TensorType type, std::string_view name) {
  using Limits = std::numeric_limits<T>;
  return {type, name, sizeof(T), 1, Range{Limits::min(), Limits::max()}};
}

using enum TensorType;

/// In the order of the codes.
constexpr auto types = std::to_array<TypeInfo>({
    {MXINT8, "mxi8"},
    {MXFP4, "mxf4"},
    {GGML_Q8_1, "q8_1", 36, 32},
    {GGML_Q8_0, "q8_0", 34, 32},
    {GGML_Q4_1, "q4_1", 20, 32},
    {GGML_Q4_0, "q4_0", 18, 32},
    {UINT4, "u4", 1, 2},
    {FLOAT32, "f32", 4},
    {FLOAT16, "f16", 2},
    integer<int32_t>(INT32, "i32"),
    integer<uint8_t>(UINT8, "u8"),
    integer<int64_t>(INT64, "i64"),
    {STRING, "string"},
    integer<bool>(BOOL, "bool"),
    integer<int16_t>(INT16, "i16"),
    {COMPLEX64, "c64", 8},
    integer<int8_t>(INT8, "i8"),
    {FLOAT64, "f64", 8},
    {COMPLEX128, "c128", 16},
    {UINT64, "u64", 8},
    {RESOURCE, "resource"},
    {VARIANT, "variant"},
    integer<uint32_t>(UINT32, "u32"),
    integer<uint16_t>(UINT16, "u16"),
    {INT4, "i4", 1, 2},
    {BFLOAT16, "bf16", 2},
    {INT2, "i2", 1, 4},
    {UINT4_TFLITE, "u4", 1, 2},
    {FLOAT8_E4M3FN, "f8e4m3fn", 1},
    {FLOAT8_E5M2, "f8e5m2", 1},
});

constexpr size_t index_of(TensorType type) {
  return static_cast<size_t>(static_cast<int>(type) - static_cast<int>(types.front().type));
}
static_assert(std::ranges::all_of(types, [](auto& t) { return &types[index_of(t.type)] == &t; }));

const TypeInfo& info(TensorType type) { return types.at(index_of(type)); }

}  // namespace

bool is_valid(TensorType type) { return index_of(type) < types.size(); }

TensorType from_wire(TensorType type) { return type == UINT4_TFLITE ? UINT4 : type; }

std::optional<TensorType> to_wire(TensorType type, Format format) {
  if (format == Format::circle) return type <= BFLOAT16 ? std::optional(type) : std::nullopt;
  if (type == UINT4) return UINT4_TFLITE;
  return type >= FLOAT32 ? std::optional(type) : std::nullopt;
}

std::string_view name_of(TensorType type) { return schema::EnumNameTensorType(type); }

std::string_view short_name_of(TensorType type) { return info(type).short_name; }

std::optional<TensorType> type_with_short_name(std::string_view name) {
  const auto* const found = std::ranges::find(types, name, &TypeInfo::short_name);
  return found == types.end() ? std::nullopt : std::optional(found->type);
}

size_t byte_width(TensorType type) {
  return info(type).block_elements == 1 ? info(type).block_bytes : 0;
}

std::optional<uint64_t> byte_size(TensorType type, uint64_t count) {
  const TypeInfo& about = info(type);
  if (about.block_bytes == 0) return std::nullopt;
  uint64_t size = 0;
  const uint64_t each = about.block_elements;
  const uint64_t blocks = each == 1 ? count : round_up(count, each) / each;
  return __builtin_mul_overflow(blocks, about.block_bytes, &size) ? UINT64_MAX : size;
}

std::optional<Range> integer_range(TensorType type) { return info(type).range; }

int64_t load_integer(TensorType type, const uint8_t* at) {
  switch (type) {
    case BOOL: return *at != 0 ? 1 : 0;
    case INT8: return load<int8_t>(at);
    case UINT8: return *at;
    case INT16: return load<int16_t>(at);
    case UINT16: return load<uint16_t>(at);
    case INT32: return load<int32_t>(at);
    case UINT32: return load<uint32_t>(at);
    default: return load<int64_t>(at);
  }
}

void store_integer(TensorType type, uint8_t* at, int64_t value) {
  std::memcpy(at, &value, byte_width(type));
}

}  // namespace shaper
