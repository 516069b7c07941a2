#include "passes/resize/solver/resample_relation.h"

#include "passes/analysis/layer_names.h"
#include "passes/resize/constants/traced_table.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

/// A transposed convolution gives `stride` elements for each that it is given, unless its result is
/// joined to something else.
class SpreadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void decide(SizeSystem& system, Step step) override {
    if (!system.follows(from())) return Relation::decide(system, step);
    derive(system, system.old(to()) +
                       (system.known(from())->formula - system.old(from())) * link().window.stride);
  }
};

bool has_simple_ratio(Dim from, Dim to, bool aligns_corners) {
  return proven(divides(from, 2 * to)) || proven(divides(to, from)) ||
         (aligns_corners && proven(divides(from - 1, to - 1)));
}

/// Whether only pointwise layers lie between a tensor and one that an adaptive pool reads.
bool is_beside_adaptive_pool(Tensor tensor) {
  constexpr int most_steps = 8;
  for (int step = 0; step < most_steps; ++step) {
    const Operator maker = tensor.producer();
    const Dims filter = maker[Role::filter].dims();
    const bool is_pointwise = filter.size() == 4 && filter[1] * filter[2] == 1;
    if (!is_pointwise && !maker.has(Trait::elementwise) && !maker.is(OpCode::TRANSPOSE))
      return false;
    tensor = maker.operand(0);
    for (const Use& use : tensor.value().uses) {
      const Operator reader = reader_at(maker, use);
      if (reader.is(OpCode::AVERAGE_POOL_2D) && is_from_layer(reader, "Adaptive")) return true;
    }
  }
  return false;
}

}  // namespace

/// A mask of ones gives the same from any size.
void ResampleRelation::decide(SizeSystem& system, Step step) {
  if (step == Step::rest_stays && system.known(from()) == nullptr) {
    const auto table = tables::trace_table(op, 0);
    if (table && tables::is_uniform(table->block.values)) return system.keep(from(), op);
  }
  ReadRelation::decide(system, step);
}

/// In a pyramid of pools, the one with as many cells as the map had does nothing, and is dropped.
/// The resampling that undoes it is all that is left.
void ResampleRelation::record(SizeSystem& system, Plan& /*plan*/) {
  if (system.changes(from()) && system.old(from()) == system.old(to()) &&
      is_beside_adaptive_pool(op.operand(0))) {
    refuse(op,
           "it seems to undo an adaptive pool of {} cells, which the converter dropped as it did "
           "nothing at this size; export the network at another size",
           to_string(system.old(from())));
  }
}

SizeReadings ResampleRelation::by_factor(const Length& input, Dim old_size) const {
  const auto from = input.old.number();
  const auto to = old_size.number();
  if (!from || !to || *from <= 0 || *to <= 1) return {};
  // What is no factor along one axis of an image is none along the other.
  const axes::AxisMap map = axes::axis_map(op);
  for (const axes::Link& other : map.links) {
    if (other.kind == axes::Link::Kind::resample &&
        !has_simple_ratio(map[other.from[0]].size, map[other.to[0]].size, aligns_corners_))
      return {};
  }
  SizeReadings all;
  if (2 * *to % *from == 0 || *from % *to == 0)
    all.push_back({"factor", "it keeps its factor", floor_div(input.formula * *to, *from)});
  // Every second element of an axis is picked so.
  if (*from % *to == 0 && link().kind == axes::Link::Kind::index)
    all.push_back({"step", "it keeps its step", ceil_div(input.formula * *to, *from)});
  if (aligns_corners_ && *from > 1 && (*to - 1) % (*from - 1) == 0) {
    all.push_back({"corners", "it keeps its factor between the corners",
                   (input.formula - 1) * ((*to - 1) / (*from - 1)) + 1});
  }
  return all;
}

bool ResampleRelation::is_at_input() const {
  constexpr int most_steps = 8;
  const GraphId graph = op.ref().graph;
  if (graph != GraphId(0) &&
      std::ranges::count(op.module().signatures, graph, &Signature::graph) == 0)
    return false;
  Tensor tensor = op.operand(0);
  for (int step = 0; step < most_steps && !tensor.value().is_input; ++step) {
    const Operator maker = tensor.producer();
    if (!maker.has(Trait::moves) && !maker.has(Trait::elementwise)) return false;
    tensor = maker.operand(0);
  }
  return tensor.value().is_input;
}

SizeReadings ResampleRelation::readings(SizeSystem& system) const {
  const Length& input = *system.known(from());
  const Dim old = system.old(to());
  SizeReadings all = by_factor(input, old);
  const bool has_factor = !all.empty();
  // Such a layer gets its factor or size before it sees an input.
  const bool is_set_early =
      is_from_layer(op, "upsampling.Upsampl") || is_within_layer(op, "up_sampling");
  const LengthList earlier = is_set_early ? LengthList{} : earlier_lengths(input, old);
  for (size_t i = 0; i < earlier.size(); ++i) {
    const bool is_input = earlier[i]->source == nullptr;
    all.insert(is_input ? all.begin() : all.end(),
               {numbered("restore", i),
                is_input ? "it restores the input's size" : "it restores an earlier size",
                earlier[i]->formula, 0, earlier[i]});
  }
  if (!earlier.empty()) return all;
  // Within a network, nothing but a small whole factor would be likely to give just that size.
  constexpr int64_t largest_usual_factor = 8;
  const bool is_usual = has_factor && proven(at_most(input.old, old)) &&
                        proven(at_most(old, input.old * largest_usual_factor));
  if (is_usual && !is_at_input() && proven(divides(input.old, old))) return all;
  const bool is_factor_likely = is_usual || (has_factor && input.old == 2 * old && !is_at_input());
  all.insert(is_factor_likely ? all.end() : all.begin(), {"fixed", "it gives a fixed size", old});
  if (!has_factor && input.old != 0)
    all.push_back({"ratio", "it keeps its ratio", floor_div(input.formula * old, input.old)});
  return all;
}

Doubt ResampleRelation::doubt(const SizeSystem& system) const {
  const Dim old = system.old(from());
  return {.topic = "resampling",
          .op = op,
          .pattern = proven(divides(old, system.old(to())))
                         ? to_string(floor_div(system.old(to()), old))
                         : "",
          .text = fmt::format("its size resamples {} elements to {}, and it now gets {}",
                              to_string(old), to_string(system.old(to())),
                              to_string(system.known(from())->now))};
}

void relate_resampling(SizeSystem& system, Operator op, const LinkedSizes& resampling) {
  const auto& [link, from, to] = resampling;
  system.mark_stated(to);
  if (link.kind == axes::Link::Kind::spread) {
    system.relate<SpreadRelation>(op, link, from, to);
  } else {
    system.relate<ResampleRelation>(op, link, from, to,
                                    op.node().options.scalar("align_corners") != 0);
  }
}

}  // namespace shaper::resize
