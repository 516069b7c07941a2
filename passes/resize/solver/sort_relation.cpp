// Converters write a sort as the largest `k` of `k` elements.

#include "passes/resize/solver/axis_relation.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

class SortRelation : public ReadRelation {
 public:
  using ReadRelation::ReadRelation;

  void record(SizeSystem& system, Plan& plan) override {
    plan.amend(op, 1, 0, system.solution(to()).now);
  }

 private:
  SizeReadings readings(SizeSystem& system) const override {
    return {{"all", "it sorts all elements", system.known(from())->formula},
            {"fixed", "it takes a fixed number", system.old(to())}};
  }
  [[nodiscard]] Doubt doubt(const SizeSystem& system) const override {
    return {.topic = "top_k",
            .op = op,
            .text = fmt::format("its k is {}, as the size of the axis was",
                                to_string(system.old(to())))};
  }
};

}  // namespace

void relate_sorting(SizeSystem& system, Operator op, SizeId from, SizeId to) {
  system.relate<SortRelation>(op, axes::Link{}, from, to);
}

}  // namespace shaper::resize
