#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "ir/tensor/shape.h"

namespace shaper::resize {

/// The old and the new size of an axis, and how they came about. That is the formula which a static
/// export has lost: 64 is `h*w`, and 65 is `1 + h*w`.
struct Length {
  enum class Kind : uint8_t {
    plain,
    product,  ///< Of its parts, the outermost first.
    sum,      ///< Its parts lie end to end.
  };

  Dim old;
  Dim now;
  /// Also true where the parts change and the size does not, as from 8 x 8 to 4 x 16. One that does
  /// not change is plain.
  bool changes = false;
  Kind kind = Kind::plain;
  std::vector<const Length*> parts;
  /// The axis that a window, slice or pad made this one of. Null for an input's.
  const Length* source = nullptr;
};

using LengthList = std::vector<const Length*>;

inline bool any_changes(const LengthList& axes) {
  return std::ranges::any_of(axes, &Length::changes);
}

/// Makes lengths, and keeps them alive.
class Lengths {
 public:
  const Length* plain(Dim old, Dim now, const Length* source = nullptr);
  const Length* unchanged(Dim size) { return plain(size, size); }
  const Length* product(const LengthList& parts);
  const Length* sum(const LengthList& parts);
  /// The part between two old positions, if its structure tells where they now are.
  const Length* section(const Length& whole, Dim begin, Dim end);

  /// The lengths whose product this is. Equal pieces end to end count as two.
  LengthList factors(const Length& length);

 private:
  const Length* combined(Length::Kind kind, const LengthList& parts);

  std::deque<Length> lengths_;
};

enum class Guessing : uint8_t {
  never,
  /// A position near one end of a plain axis keeps its distance from that end.
  nearest_end,
};

/// Where an old position, from 0 to the old size, now lies. Nothing if it could be in several
/// places.
std::optional<Dim> new_position(const Length& length, Dim position,
                                Guessing guessing = Guessing::never);

}  // namespace shaper::resize
