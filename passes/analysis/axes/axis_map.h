#pragma once

// An operator's axis map says how the axes of its operands and results correspond, as an einsum
// does: BATCH_MATMUL is `b i k, b k j -> b i j`. Resizing, rebatching and layout ask the map, so
// that none of them has a case for each operator.

#include <string_view>
#include <vector>

#include "ir/handles.h"
#include "passes/infer/shapes/window.h"

namespace shaper::axes {

using FactorId = Id<struct FactorTag>;
using FactorIds = absl::InlinedVector<FactorId, 2>;

struct Factor {
  enum class Kind : uint8_t {
    free,        ///< Running the operator on the parts gives the parts of the result.
    coupled,     ///< The result has it too, but its elements depend on each other, as in SOFTMAX.
    reduced,     ///< No result has it, and it may have any size.
    contracted,  ///< Products of two operands are summed along it.
    windowed,    ///< A window slides along it. A link gives the size on the other side.
    addressed,   ///< Positions along it count, as in slices, pads and joins. It has a link too.
    created,     ///< Only results have it, and a holder states its size.
    fixed,       ///< It must keep its size, or nothing is known of it.
  };

  Dim size;
  Kind kind = Kind::fixed;
};

/// An axis is a product of factors, the outermost first. One without any has size 1.
using Axis = FactorIds;
using Axes = PerAxis<Axis>;

/// How factors of different sizes depend on each other.
struct Link {
  enum class Kind : uint8_t {
    window,    ///< `to` counts the places of a window over `from`.
    spread,    ///< The reverse, in a transposed convolution.
    resample,  ///< `to` spans the same image as `from`.
    slice,     ///< `to` is `from[start::stride]`. It is empty if one position is picked.
    pad,       ///< `to` blocks of `stride` hold `from`, with `start` elements before it.
    crop,      ///< The reverse.
    join,      ///< `to` is all of `from`, end to end.
    split,     ///< `from` is all of `to`, end to end.
    index,     ///< The operand `slot` holds positions in `from`, at which `to` elements lie.
    regroup,   ///< The products of `from` and `to` are equal, and share no factor.
  };

  Kind kind = Kind::regroup;
  FactorIds from;
  FactorIds to;
  size_t axis = 0;  ///< The operand's axis that it is about.
  Dim start = 0;
  Dim stride = 1;
  shapes::Window window;
  Dim taps = 1;
  size_t slot = 0;
  /// For an index that is one of several along the last axis of `slot`, which one.
  std::optional<size_t> column;

  friend bool operator==(const Link&, const Link&) = default;
};

/// An operand or option that holds sizes, bounds or the numbers of axes.
struct Holder {
  enum class Kind : uint8_t {
    sizes,        ///< Of the first result's axes.
    piece_sizes,  ///< Of each result, along one axis.
    multiples,    ///< How often each axis is repeated.
    limit,        ///< The end of a RANGE.
    begins,
    ends,
    strides,
    paddings,  ///< Two entries for each axis. BATCH_TO_SPACE_ND's crops count too.
    taps,      ///< An option: the size of a window.
    permutation,
    axis_numbers,
  };

  Kind kind = Kind::sizes;
  size_t slot = SIZE_MAX;
  std::string_view option;  ///< In place of a slot.
  /// The axis that each entry is about: of the result for `sizes`, and otherwise of the input.
  /// `no_axis` marks an entry that the operator ignores.
  PerAxis<size_t> axes;

  static constexpr size_t no_axis = SIZE_MAX;

  /// Whether its entries stay right when the input gets other sizes.
  [[nodiscard]] bool suits_any_size() const {
    return kind == Kind::taps || kind == Kind::permutation || kind == Kind::axis_numbers ||
           kind == Kind::paddings;
  }
};

struct AxisMap {
  std::vector<Factor> factors;
  /// By slot. An omitted or unranked tensor has no axes.
  std::vector<Axes> operands;
  std::vector<Axes> results;
  std::vector<Link> links;
  std::vector<Holder> holders;
  /// Whether an operand may keep size 1 along a free factor of size 1 that grows in the others.
  bool stretches = false;
  /// Whether no axis has a meaning of its own, so that with its holders brought in line, the
  /// operator works on tensors with more axes, or with axes in another order.
  bool takes_any_axes = false;

  const Factor& operator[](FactorId id) const { return factors[id.index()]; }
  [[nodiscard]] auto factor_ids() const { return FactorId::first(factors.size()); }
  [[nodiscard]] const Holder* find(Holder::Kind kind) const;
};

/// Where a factor lies in a tensor.
struct Position {
  size_t axis = 0;
  Dim outer = 1;  ///< The product of the factors before it in that axis.
  friend bool operator==(const Position&, const Position&) = default;
};

std::optional<Position> find_factor(const AxisMap& map, const Axes& axes, FactorId factor);

/// Which of `axes` has the same factors as `axis`, those of size 1 apart.
std::optional<size_t> find_axis(const AxisMap& map, const Axes& axes, const Axis& axis);

/// The map for the shapes that inference has found. Where nothing is known of an operator, or it
/// calls a subgraph, each axis is one fixed factor.
AxisMap axis_map(Operator op);

}  // namespace shaper::axes
