#pragma once

// Reading and writing the data of constant tensors.

#include <optional>

#include "ir/module.h"

namespace shaper {

/// The most elements of one tensor that inference follows.
inline constexpr size_t tracked_elements = 256;

/// Whether a value is the same in every run, wherever and however its data is stored.
bool is_constant(const Module& module, const Value& value);

/// Whether a constant's buffer holds its elements in plain row-major order.
bool has_plain_data(const Module& module, const Value& value);

/// Whether Element can hold this type: the unpacked integers, BOOL and FLOAT32.
bool fits_elements(TensorType type);

/// The elements of a plain constant of such a type, if there are at most `limit`.
Contents read_constant(const Module& module, const Value& value, size_t limit);

/// Likewise, for a type with an `integer_range`: appends them, or returns false.
bool read_integers(const Module& module, const Value& value, size_t limit, Dims& integers);

/// The buffer of a tensor with these elements; nothing unless all of them are numbers.
std::optional<Bytes> encode(Storage& storage, TensorType type, const Elements& elements);

}  // namespace shaper
