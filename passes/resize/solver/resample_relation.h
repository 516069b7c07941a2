#pragma once

#include "passes/resize/solver/axis_relation.h"

namespace shaper::resize {

/// A resampling takes the size that its readers need. If they need none, it may restore an earlier
/// size, keep its factor, or give a fixed size.
class ResampleRelation : public ReadRelation {
 public:
  ResampleRelation(Operator of, axes::Link link, SizeId from, SizeId to, bool aligns_corners)
      : ReadRelation(of, std::move(link), from, to), aligns_corners_(aligns_corners) {}

  void decide(SizeSystem& system, Step step) override;
  void record(SizeSystem& system, Plan& plan) override;

 protected:
  SizeReadings readings(SizeSystem& system) const override;
  [[nodiscard]] Doubt doubt(const SizeSystem& system) const override;

 private:
  [[nodiscard]] SizeReadings by_factor(const Length& input, Dim old_size) const;
  [[nodiscard]] bool is_at_input() const;

  bool aligns_corners_;
};

}  // namespace shaper::resize
