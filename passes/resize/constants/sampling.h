#pragma once

// Where PyTorch's interpolation reads, and with which weights, along one axis.

#include <array>
#include <string_view>

#include "passes/resize/constants/expression.h"

namespace shaper::resize::tables {

struct Sampling {
  enum class Kernel : uint8_t { nearest, linear, cubic, smooth_cubic };
  /// What lies at the same place in the source and the result.
  enum class Alignment : uint8_t { starts, edges, corners };

  std::string_view name;
  std::string_view meaning;
  Kernel kernel;
  Alignment alignment;
};

inline constexpr std::array samplings{
    Sampling{"bicubic", "bicubic, without aligned corners or antialiasing", Sampling::Kernel::cubic,
             Sampling::Alignment::edges},
    Sampling{"antialiased", "bicubic with antialiasing, as in timm", Sampling::Kernel::smooth_cubic,
             Sampling::Alignment::edges},
    Sampling{"bilinear", "bilinear, without aligned corners", Sampling::Kernel::linear,
             Sampling::Alignment::edges},
    Sampling{"bicubic_corners", "bicubic, with aligned corners", Sampling::Kernel::cubic,
             Sampling::Alignment::corners},
    Sampling{"bilinear_corners", "bilinear, with aligned corners", Sampling::Kernel::linear,
             Sampling::Alignment::corners},
    Sampling{"nearest", "nearest", Sampling::Kernel::nearest, Sampling::Alignment::starts},
    Sampling{"nearest_exact", "nearest-exact", Sampling::Kernel::nearest,
             Sampling::Alignment::edges}};

/// Antialiasing reads more elements the more it shrinks, and is written out up to this factor.
inline constexpr size_t most_smooth_shrinking = 2;

/// One of the elements that each element of the result is made of.
struct Tap {
  Expression index;
  Expression weight;
};

/// How many elements of the source lie between two of the result.
Expression sampling_step(const Sampling& sampling, const Expression& from, const Expression& to);

/// For the places along `axis` of the result, and a source of `from` elements. With antialiasing,
/// the weights have yet to be divided by their sum.
std::vector<Tap> taps_of(const Sampling& sampling, size_t axis, const Expression& from,
                         const Expression& step);

}  // namespace shaper::resize::tables
