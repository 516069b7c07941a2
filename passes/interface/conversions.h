#pragma once

// QUANTIZE and DEQUANTIZE at the edges of a model, and at the seam between two.

#include "passes/edit/patch.h"
#include "passes/metadata/description.h"

namespace shaper {

struct EdgeEncoding {
  TensorType type = TensorType::FLOAT32;
  float scale = 0;
  int64_t zero_point = 0;

  friend bool operator==(const EdgeEncoding&, const EdgeEncoding&) = default;
};

/// Nothing for a tensor that QUANTIZE and DEQUANTIZE do not take.
std::optional<EdgeEncoding> encoding_of(Tensor tensor);

/// The tensors one conversion further from the edge. An input may have several equal readers.
Tensors inward_of(const Module& module, Tensor tensor, Side side);

/// A tensor like a port, without a producer yet.
Tensor add_encoded(Patch& patch, Tensor port, const EdgeEncoding& encoding);
/// One QUANTIZE, DEQUANTIZE or CAST, whose result is like `port`.
Tensor add_conversion(Patch& patch, Tensor from, Tensor port, const EdgeEncoding& to);
/// As many as it takes, which may be none. `from` must have an encoding.
Tensor convert(Patch& patch, Tensor from, const EdgeEncoding& to);

/// `input 'image'`.
std::string name_port(const Module& module, Tensor port, Side side);
/// That, with its type and shape, and the scale that its caller needs.
std::string describe_encoding(const Module& module, Tensor port, Side side);

}  // namespace shaper
