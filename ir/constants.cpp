#include "ir/constants.h"

#include <algorithm>

#include "ir/compression.h"

namespace shaper {

bool is_constant(const Module& module, const Value& value) {
  if (value.producer || value.is_input || value.is_variable()) return false;
  return !module.data(value.buffer).empty() || value.traits.external ||
         value.stored.element_count() == 0;
}

bool has_plain_data(const Module& module, const Value& value) {
  if (!is_constant(module, value) || value.traits.sparse) return false;
  if (is_compressed(module, value)) return false;
  const auto count = value.stored.element_count().number();
  const auto size =
      count ? byte_size(value.stored_type, static_cast<uint64_t>(*count)) : std::nullopt;
  return size && module.data(value.buffer).size() >= *size;
}

bool fits_elements(TensorType type) { return type == TensorType::FLOAT32 || integer_range(type); }

Contents read_constant(const Module& module, const Value& value, size_t limit) {
  const TensorType type = value.stored_type;
  if (value.producer || !fits_elements(type)) return nullptr;
  const auto count = value.stored.element_count().number();
  if (!count || static_cast<uint64_t>(*count) > limit || !has_plain_data(module, value))
    return nullptr;

  Elements elements(static_cast<size_t>(*count));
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
