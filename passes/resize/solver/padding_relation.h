#pragma once

#include "passes/resize/solver/axis_relation.h"

namespace shaper::resize {

/// What all operators that lengthen an axis have in common. The link's start is the amount in
/// front.
class PaddingRelation : public ReadRelation {
 public:
  using ReadRelation::ReadRelation;

 protected:
  [[nodiscard]] Dim before() const { return link().start; }
  [[nodiscard]] Dim after(const SizeSystem& system) const {
    return system.old(to()) - system.old(from()) - before();
  }

  SizeReading fixed(SizeSystem& system) const;
  /// The amounts may also fill the axis up to whole blocks, or to a length. `makes_room` says that
  /// a window or the layer's name explains them, unless they are all behind.
  SizeReadings fixed_or_filling(SizeSystem& system, bool makes_room) const;

  [[nodiscard]] std::string outcome(const SizeSystem& system,
                                    const SizeReading& reading) const override;
  [[nodiscard]] Doubt doubt(const SizeSystem& system) const override;

 private:
  /// What goes in front of another total, which is shared out as the old one was.
  [[nodiscard]] Dim front_of(const SizeSystem& system, Dim total) const;
  void add_filling(SizeSystem& system, int64_t block, SizeReadings& all) const;
};

/// Whether it belongs to a layer whose amounts are set before it sees an input.
bool is_named_fixed_padding(Operator op);

const Length* padded_length(Lengths& lengths, const Length* input, Dim before, Dim after);

}  // namespace shaper::resize
