#pragma once

#include "passes/lower/forms.h"

namespace shaper::lower {

/// Complex numbers as two FLOAT32 tensors.
struct ComplexParts {
  Tensor real;
  Tensor imaginary;  ///< Null for real numbers.
};

/// What an RFFT2D computes.
ComplexParts spectrum_of(Patch& patch, Operator fft);

}  // namespace shaper::lower
