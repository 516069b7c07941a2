// Storing in a Model what runs on samples have shown. The runs are the caller's.

#include "compiler/transaction.h"
#include "passes/quantize/calibration.h"

namespace shaper {

std::vector<CalibrationPoint> Model::calibration_points() {
  return session_->ask([](const Module& module) {
    std::vector<CalibrationPoint> points;
    for (const auto& [tensor, channels] : quantize::probes_of(module))
      points.push_back({tensor.graph.index(), tensor.value.index(), channels});
    return points;
  });
}

void Model::record(const std::vector<Observation>& observations) {
  const Session::Transaction transaction(*session_);
  session_->ask([&](const Module& module) {
    std::set<std::pair<size_t, size_t>> points;
    for (const quantize::Probe& probe : quantize::probes_of(module))
      points.emplace(probe.tensor.graph.index(), probe.tensor.value.index());
    std::vector<quantize::Observation> all;
    for (const auto& [subgraph, tensor, min, max, means, mean_squares, low, high] : observations) {
      if (!points.contains({subgraph, tensor}))
        fail<BadRequest>("tensor #{}:{} is no calibration point", subgraph, tensor);
      const ValueRef value{GraphId(subgraph), ValueId(tensor)};
      const bool are_in_order = min <= low && low <= high && high <= max;
      if (!are_in_order) {
        fail<BadRequest>("{} cannot range from {} to {}, and be clipped to {} and {}",
                         describe(module, value), min, max, low, high);
      }
      all.push_back({value, {min, max}, {low, high}, {means, mean_squares}});
    }
    quantize::record(session_->amend(), all);
  });
}

}  // namespace shaper
