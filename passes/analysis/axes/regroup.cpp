// The factors of a reshape: [6,4] and [2,12] are both 2 x 3 x 4.

#include "passes/analysis/axes/mapper.h"

namespace shaper::axes {
namespace {

using Kind = Factor::Kind;

/// One of the two shapes, as far as it has been cut into factors.
struct Side {
  explicit Side(const Dims& sizes) : dims(sizes), axes(sizes.size()) { enter(0); }

  [[nodiscard]] bool is_done() const { return next == dims.size(); }
  void enter(size_t axis) {
    next = axis;
    rest = is_done() ? 1 : dims[axis];
  }

  /// Passes the axes of size 1 that come next, and returns them.
  PerAxis<size_t> take_units() {
    PerAxis<size_t> units;
    for (; !is_done() && dims[next] == 1; enter(next + 1)) units.push_back(next);
    return units;
  }

  void take(FactorId factor, Dim size) {
    axes[next].push_back(factor);
    if (size == rest) return enter(next + 1);
    rest = floor_div(rest, size);
  }

  const Dims& dims;
  Axes axes;
  size_t next = 0;
  Dim rest;  ///< What is left of that axis.
};

class Regrouping {
 public:
  Regrouping(Mapper& mapper, const Dims& from, const Dims& to)
      : mapper_(mapper), from_(from), to_(to) {}

  std::pair<Axes, Axes> run() {
    for (match_units(); !from_.is_done() || !to_.is_done(); match_units()) {
      if (!share_factor()) link_rest_of_group();
    }
    // Converters write a TRANSPOSE of axes of size 1 as a RESHAPE, so where one such axis goes and
    // another comes, either may be the other.
    if (loses_units_ && gains_units_) mapper_.mark(unmatched_units_, Kind::fixed);
    return {std::move(from_.axes), std::move(to_.axes)};
  }

 private:
  bool share_factor() {
    if (from_.is_done() || to_.is_done() || from_.rest == 0 || to_.rest == 0) return false;
    const bool from_fits = from_.rest == to_.rest || proven(divides(from_.rest, to_.rest));
    if (!from_fits && !proven(divides(to_.rest, from_.rest))) return false;
    const Dim size = from_fits ? from_.rest : to_.rest;
    const FactorId factor = mapper_.factor(size, Kind::free);
    from_.take(factor, size);
    to_.take(factor, size);
    return true;
  }

  /// For sizes such as [2,3] and [3,2], which share only their product.
  void link_rest_of_group() {
    FactorIds from;
    FactorIds to;
    Dim from_count = 1;
    Dim to_count = 1;
    const auto take_axis = [&](Side& side, FactorIds& group, Dim& count) {
      count = count * side.rest;
      group.push_back(mapper_.factor(side.rest, Kind::addressed));
      side.take(group.back(), side.rest);
    };
    while (!from_.is_done() || !to_.is_done()) {
      const bool from_is_behind =
          to_.is_done() || (!from_.is_done() && proven(at_most(from_count, to_count)));
      from_is_behind ? take_axis(from_, from, from_count) : take_axis(to_, to, to_count);
      if (from_count == to_count && from_count != 0) break;
    }
    mapper_.link(Link::Kind::regroup, 0, std::move(from), std::move(to));
  }

  void match_units() {
    const PerAxis<size_t> from = from_.take_units();
    const PerAxis<size_t> to = to_.take_units();
    loses_units_ |= from.size() > to.size();
    gains_units_ |= from.size() < to.size();
    from.size() >= to.size() ? match_units(from_, from, to_, to)
                             : match_units(to_, to, from_, from);
  }

  /// Each of the side that has more gets a factor. The other side's last takes those left over.
  void match_units(Side& more, const PerAxis<size_t>& units, Side& fewer,
                   const PerAxis<size_t>& partners) {
    for (size_t i = 0; i < units.size(); ++i) {
      const bool is_ambiguous =
          fewer.dims.empty() || (partners.size() > 1 && partners.size() < units.size());
      const FactorId factor = mapper_.factor(1, is_ambiguous ? Kind::fixed : Kind::free);
      more.axes[units[i]].push_back(factor);
      if (partners.size() < units.size()) unmatched_units_.push_back(factor);
      if (fewer.dims.empty()) continue;
      const size_t host = partners.empty() ? std::min(fewer.next, fewer.dims.size() - 1)
                                           : partners[std::min(i, partners.size() - 1)];
      fewer.axes[host].push_back(factor);
    }
  }

  Mapper& mapper_;
  Side from_;
  Side to_;
  FactorIds unmatched_units_;
  bool loses_units_ = false;
  bool gains_units_ = false;
};

}  // namespace

std::pair<Axes, Axes> regroup(Mapper& mapper, const Dims& from, const Dims& to) {
  return Regrouping(mapper, from, to).run();
}

}  // namespace shaper::axes
