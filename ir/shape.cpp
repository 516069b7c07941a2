#include "ir/shape.h"

#include <algorithm>
#include <numeric>

namespace shaper {

std::optional<std::vector<int64_t>> to_numbers(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_number)) return std::nullopt;
  std::vector<int64_t> numbers(dims.size());
  std::ranges::transform(dims, numbers.begin(), &Dim::offset);
  return numbers;
}

Dim product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

Dims part(const Dims& dims, size_t begin, size_t end) {
  end = std::min(end, dims.size());
  return {dims.begin() + std::min(begin, end), dims.begin() + end};
}

Dims operator+(Dims a, const Dims& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::string to_string(const Shape& shape) {
  if (!shape) return "[*]";
  std::string text = "[";
  for (const Dim dim : *shape) text += (text.size() > 1 ? "," : "") + to_string(dim);
  return text + "]";
}

}  // namespace shaper
