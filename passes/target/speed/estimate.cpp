#include "passes/target/speed/estimate.h"

#include "passes/evaluate/known_tensor.h"
#include "passes/target/speed/speeds.h"

namespace shaper::speed {
namespace {

/// A broadcast of a constant is too large to be folded, and so is run like any other operator.
bool is_computed_once(Operator op) {
  return reads_only_constants(op) && (op.is(OpCode::DEQUANTIZE) || !KnownTensor::of(op.result()));
}

const Rate& rate_for(const Timings& timings, Operator op) {
  for (const Rate& rate : timings.rates.of(op.code())) {
    if (!rate.applies || rate.applies(op)) return rate;
  }
  return timings.otherwise;
}

double time_of_run(const Speeds& speeds, Operator op, bool is_delegated) {
  const Timings& timings = is_delegated ? speeds.delegated : speeds.reference;
  const Rate& rate = rate_for(timings, op);
  const Work work = rate.count(op);
  return timings.nanoseconds_per_call + work.elements * rate.nanoseconds.elements +
         work.loops * rate.nanoseconds.loops + work.macs * rate.nanoseconds.macs +
         uncached_bytes(op) * speeds.nanoseconds_per_uncached_byte;
}

}  // namespace

double estimate(const Target& target, Operator op) {
  if (is_computed_once(op)) return 0;
  return time_of_run(*target.speeds(), op, !target.why_on_reference_kernel(op));
}

std::optional<TargetFindings::Speed> survey(const Module& module, const Target& target) {
  if (!target.is_named() || target.speeds() == nullptr) return std::nullopt;
  TargetFindings::Speed found{.delegate = std::string(target.speeds()->delegate.name)};
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      const auto why = target.why_on_reference_kernel(op);
      const double microseconds =
          is_computed_once(op) ? 0 : time_of_run(*target.speeds(), op, !why) / 1000;
      found.is_static &= !op.result() || is_static(op.result().shape());
      found.microseconds += microseconds;
      if (why)
        found.undelegated.push_back({op.ref(), found.delegate + " " + why->reason(), microseconds});
    }
  }
  std::ranges::stable_sort(found.undelegated, std::greater{},
                           &TargetFindings::Undelegated::microseconds);
  return found;
}

}  // namespace shaper::speed
