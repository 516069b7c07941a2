#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/formula/dim.h"

namespace shaper {

/// Far above what kernels take, and small enough for a bit an axis in one word.
inline constexpr size_t max_rank = 32;

template <class T>
using PerAxis = absl::InlinedVector<T, 4>;
using Dims = PerAxis<Dim>;

/// A list of sizes, or nothing where even the rank is not known.
using Shape = std::optional<Dims>;
inline constexpr std::nullopt_t unranked = std::nullopt;

inline Dims unknown_dims(size_t rank) { return Dims(rank, Dim::unknown()); }  // NOLINT(*-braced-*)

template <class Numbers>
Dims to_dims(const Numbers& numbers) {
  return Dims(std::begin(numbers), std::end(numbers));
}

inline bool are_numbers(std::span<const Dim> dims) {
  bool all = true;
  for (const Dim dim : dims) all &= dim.is_number();
  return all;
}

/// The sizes as numbers, if all of them are.
std::optional<std::vector<int64_t>> to_numbers(std::span<const Dim> dims);

Dim product(std::span<const Dim> dims);
inline Dim element_count(const Shape& shape) { return shape ? product(*shape) : Dim::unknown(); }

/// The items from `begin` up to `end`, or to the last.
template <class T>
PerAxis<T> part(const PerAxis<T>& items, size_t begin, size_t end = max_rank) {
  end = std::min(end, items.size());
  return {items.begin() + std::min(begin, end), items.begin() + end};
}

/// One list after the other.
template <class T>
PerAxis<T> operator+(PerAxis<T> a, const PerAxis<T>& b) {
  a.reserve(a.size() + b.size());
  for (const T& item : b) a.push_back(item);
  return a;
}

/// `dims` behind as many axes of size 1 as make up the rank.
inline Dims at_rank(const Dims& dims, size_t rank) {
  return Dims(rank - std::min(rank, dims.size()), 1) + dims;
}

/// `[batch,224,224,3]`, or `[*]` when unranked.
std::string to_string(const Shape& shape);

inline bool is_static(const Shape& shape) { return shape && are_numbers(*shape); }

/// -1 for each dynamic size. Empty for an unranked shape.
std::vector<int64_t> numbers_or_dynamic(const Shape& shape);

}  // namespace shaper
