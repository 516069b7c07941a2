#include "ir/tensor/shape.h"

#include <algorithm>
#include <numeric>

namespace shaper {
namespace {

[[gnu::noinline]] Dim multiply_all(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

}  // namespace

std::optional<std::vector<int64_t>> to_numbers(std::span<const Dim> dims) {
  if (!are_numbers(dims)) return std::nullopt;
  std::vector<int64_t> numbers(dims.size());
  std::ranges::transform(dims, numbers.begin(), &Dim::offset);
  return numbers;
}

Dim product(std::span<const Dim> dims) {
  int64_t count = 1;
  for (const Dim dim : dims) {
    if (!dim.is_number() || __builtin_mul_overflow(count, dim.offset(), &count))
      return multiply_all(dims);
  }
  return count;
}

std::string to_string(const Shape& shape) {
  if (!shape) return "[*]";
  std::string text = "[";
  for (const Dim dim : *shape) text += (text.size() > 1 ? "," : "") + to_string(dim);
  return text + "]";
}

std::vector<int64_t> numbers_or_dynamic(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const Dim dim : shape.value_or(Dims{})) sizes.push_back(dim.number().value_or(-1));
  return sizes;
}

}  // namespace shaper
