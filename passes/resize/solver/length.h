#pragma once

#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/formula/formulas.h"
#include "ir/tensor/shape.h"

namespace shaper::resize {

struct Length;
using LengthList = PerAxis<const Length*>;

/// The size of an axis, and how it comes about. That is what a static export has lost: 64 is `h*w`,
/// and 65 is `1 + h*w`.
struct Length {
  enum class Kind : uint8_t {
    plain,
    product,  ///< Of its parts, the outermost first.
    sum,      ///< Its parts lie end to end.
  };

  Dim old;
  /// In the input sizes that change, each of which is a symbol even if a number is asked for.
  Dim formula;
  Dim now;  ///< The formula at the sizes that are asked for.
  /// Whether the formula has such a symbol. One that does not is plain.
  bool follows = false;
  /// Also true where the parts change and the size does not, as from 8 x 8 to 4 x 16.
  bool changes = false;
  bool is_filled_up = false;  ///< It is its source, padded to whole blocks.
  bool is_centred = false;    ///< It lists distances, with 0 in the middle.
  Kind kind = Kind::plain;
  LengthList parts;
  /// The axis that a window, slice or pad made this one of. Null for an input's.
  const Length* source = nullptr;
  /// The one axis of an input that it follows, if there is just one, and the number of that axis.
  const Length* root = nullptr;
  size_t input_axis = 0;

  /// For the answer that some number is this size.
  [[nodiscard]] std::string name() const {
    return root != nullptr ? "axis" + std::to_string(input_axis) : "follow";
  }
};

inline bool any_changes(const LengthList& axes) {
  return std::ranges::any_of(axes, &Length::changes);
}

inline Dims dims_now(std::span<const Length* const> axes) {
  Dims dims;
  for (const Length* axis : axes) dims.push_back(axis->now);
  return dims;
}

/// The lengths of this old size that `length` was made of, the earliest first.
LengthList earlier_lengths(const Length& length, Dim old);

/// Makes lengths, and keeps them alive.
class Lengths {
 public:
  explicit Lengths(Formulas& formulas) : formulas_(&formulas) {}

  const Length* given(Dim old, Dim now, size_t input_axis);
  /// The caller may set its flags.
  Length* plain(Dim old, Dim formula, const Length* source = nullptr);
  const Length* unchanged(Dim size);
  const Length* product(const LengthList& parts);
  const Length* sum(const LengthList& parts);
  /// The part between two old positions, if its structure tells where they now are.
  const Length* section(const Length& whole, Dim begin, Dim end);

  /// The lengths whose product this is. Equal pieces end to end count as two.
  LengthList factors(const Length& length);

  /// A formula at the sizes that are asked for.
  [[nodiscard]] Dim now(Dim formula) const;

 private:
  const Length* combined(Length::Kind kind, const LengthList& parts);
  Length* keep(Length length);
  Dim stand_in_for(Dim size);

  Formulas* formulas_;
  std::deque<Length> lengths_;
  std::unordered_map<int64_t, const Length*> unchanged_;
  std::vector<Dim> values_;  ///< Of the symbols that stand in for numbers.
};

/// What a position in a plain axis keeps at another size.
enum class Anchor : uint8_t {
  none,    ///< Only the ends of axes and of their parts are known.
  edge,    ///< Those, and the positions next to them.
  nearer,  ///< Its distance from the nearer end.
  start,
  end,
  share,     ///< Halves, thirds and quarters of the axis, rounded down,
  share_up,  ///< or up.
};

struct NamedAnchor {
  Anchor anchor;
  std::string_view name;
  std::string_view meaning;
};

/// As answers, the likeliest first.
inline constexpr std::array named_anchors{
    NamedAnchor{Anchor::nearer, "nearer", "each position keeps its distance from the nearer end"},
    NamedAnchor{Anchor::start, "start", "positions count from the start"},
    NamedAnchor{Anchor::end, "end", "positions count from the end"},
    NamedAnchor{Anchor::share, "share", "positions are shares of the axis, rounded down"},
    NamedAnchor{Anchor::share_up, "share_up", "positions are shares of the axis, rounded up"}};

/// The formula for an old position, from 0 to the old size, if the anchor gives one.
std::optional<Dim> new_position(const Length& length, Dim position, Anchor anchor = Anchor::none);

}  // namespace shaper::resize
