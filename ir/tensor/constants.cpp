#include "ir/tensor/constants.h"

#include <algorithm>

#include "ir/tensor/compression.h"

namespace shaper {

bool is_constant(const Module& module, const Value& value) {
  if (value.is_computed() || value.is_variable()) return false;
  return !module.data(value.buffer).empty() || value.traits.external ||
         value.stored.element_count() == 0;
}

[[gnu::flatten]] bool has_plain_data(const Module& module, const Value& value) {
  if (!is_constant(module, value) || value.traits.sparse) return false;
  if (is_compressed(module, value)) return false;
  const auto count = value.stored.element_count().number();
  const auto size =
      count ? byte_size(value.stored_type, static_cast<uint64_t>(*count)) : std::nullopt;
  return size && module.data(value.buffer).size() >= *size;
}

bool fits_elements(TensorType type) { return type == TensorType::FLOAT32 || integer_range(type); }

namespace {

/// How many elements a plain constant has, if that is at most `limit`.
[[gnu::flatten]] std::optional<size_t> readable_count(const Module& module, const Value& value,
                                                      size_t limit) {
  if (value.producer) return std::nullopt;
  const auto count = value.stored.element_count().number();
  if (!count || static_cast<uint64_t>(*count) > limit || !has_plain_data(module, value))
    return std::nullopt;
  return static_cast<size_t>(*count);
}

}  // namespace

[[gnu::flatten]] bool read_integers(const Module& module, const Value& value, size_t limit,
                                    Dims& integers) {
  const TensorType type = value.stored_type;
  const auto count = readable_count(module, value, limit);
  if (!count) return false;
  const uint8_t* data = module.read(value.buffer).data();
  const size_t width = byte_width(type);
  for (size_t i = 0; i < *count; ++i) integers.push_back(load_integer(type, data + i * width));
  return true;
}

Contents read_constant(const Module& module, const Value& value, size_t limit) {
  const TensorType type = value.stored_type;
  const auto count = fits_elements(type) ? readable_count(module, value, limit) : std::nullopt;
  if (!count) return nullptr;

  Elements elements(*count);
  const uint8_t* at = module.read(value.buffer).data();
  for (Element& element : elements) {
    element = type == TensorType::FLOAT32 ? Element{.dim = 1, .scale = load<float>(at)}
                                          : Element{.dim = load_integer(type, at)};
    at += byte_width(type);
  }
  return share(std::move(elements));
}

std::optional<Bytes> encode(Storage& storage, TensorType type, const Elements& elements) {
  if (!fits_elements(type) || !std::ranges::all_of(elements, &Dim::is_number, &Element::dim)) {
    return std::nullopt;
  }
  const auto bytes = storage.allocate(elements.size() * byte_width(type));
  uint8_t* at = bytes.data();
  for (const Element& element : elements) {
    if (type == TensorType::FLOAT32) {
      store(at, static_cast<float>(static_cast<double>(element.dim.offset()) * element.scale));
    } else {
      store_integer(type, at, element.dim.offset());
    }
    at += byte_width(type);
  }
  return bytes;
}

}  // namespace shaper
