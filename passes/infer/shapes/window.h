#pragma once

#include <variant>

#include "ir/wire/schema.h"
#include "passes/infer/shapes/needs.h"

namespace shaper::shapes {

struct ExplicitPadding {
  Dim before;
  Dim after;

  friend bool operator==(const ExplicitPadding&, const ExplicitPadding&) = default;
};

/// How a convolution or pooling window slides along one axis.
struct Window {
  std::variant<schema::Padding, ExplicitPadding> padding = schema::Padding::VALID;
  Dim stride = 1;
  Dim dilation = 1;

  /// At how many places a window of `filter` taps lies over `size` elements.
  Dim positions(Needs& needs, Dim size, Dim filter) const;
  friend bool operator==(const Window&, const Window&) = default;
};

/// The extent of `size` elements set `dilation` apart.
Dim dilated(Dim size, Dim dilation);

}  // namespace shaper::shapes
