#include "passes/resize/constants/gathered_resampling.h"

#include "passes/analysis/movement.h"

namespace shaper::resize::tables {
namespace {

using Table = GatheredResampling::Table;

bool is_line_of(const std::optional<TracedTable>& table, size_t count) {
  return table && table->axes.size() == 1 && table->block.values.size() == count;
}

/// Collects the tables that arithmetic on the gathered tensors applies along the new axis.
class WeightFinder {
 public:
  WeightFinder(size_t count, std::vector<Table>& tables) : count_(count), tables_(tables) {}

  void follow(Operator op, const axes::AxisMap& map, const axes::Axis& along) {
    // Two axes of 4 taps have fewer.
    constexpr size_t most_operators = 256;
    const auto axis = axes::find_axis(map, map.results[0], along);
    if (!axis || seen_.size() == most_operators || !seen_.insert(op.ref()).second) return;
    if (op.is(OpCode::MUL)) add_factors(op, map, along);
    for (const Use& use : op.result().value().uses) {
      const Operator reader = reader_at(op, use);
      if (!is_reshape_or_transpose(reader) && !reader.is(OpCode::MUL) && !reader.is(OpCode::ADD) &&
          !reader.is(OpCode::SUB))
        continue;
      const axes::AxisMap next = axes::axis_map(reader);
      follow(reader, next, next.operands[use.slot][*axis]);
    }
  }

 private:
  void add_factors(Operator op, const axes::AxisMap& map, const axes::Axis& along) {
    for (const size_t slot : {size_t{0}, size_t{1}}) {
      auto table = trace_table(op, slot);
      if (is_line_of(table, count_) &&
          axes::find_axis(map, map.operands[slot], along) == table->axes[0].second)
        tables_.push_back({.traced = std::move(*table), .holds_weights = true});
    }
  }

  size_t count_;
  std::vector<Table>& tables_;
  std::set<NodeRef> seen_;
};

/// The taps that give this table.
Counts taps_giving(const Table& table, const std::vector<Tap>& taps, int64_t size) {
  const Block& stored = table.traced.block;
  const Block line{.counts = {stored.values.size()}, .values = stored.values};
  // The rounding of a position grows with the size.
  const double tolerance = 4e-7 * static_cast<double>(size + 16) + stored.precision.at(1);
  Counts found;
  for (size_t tap = 0; tap < taps.size(); ++tap) {
    if (table.holds_weights ? reproduces(taps[tap].weight, line, tolerance)
                            : reproduces(taps[tap].index, line))
      found.push_back(tap);
  }
  return found;
}

std::optional<GatheredResampling::Method> try_method(const Sampling& sampling,
                                                     const std::vector<Table>& tables, int64_t size,
                                                     size_t count) {
  const Expression from = Expression::of(size);
  const Expression to = Expression::number(static_cast<double>(count));
  const std::vector<Tap> taps = taps_of(sampling, 0, from, sampling_step(sampling, from, to));
  const bool keeps_step = taps.size() > 1 && sampling.alignment == Sampling::Alignment::edges &&
                          size % static_cast<int64_t>(count) == 0;
  GatheredResampling::Method method{.sampling = &sampling, .keeps_step = keeps_step};
  std::set<size_t> gathered;
  std::set<size_t> weighted;
  for (const Table& table : tables) {
    const Counts found = (taps.size() == 1 || keeps_step) && table.holds_weights
                             ? Counts{}
                             : taps_giving(table, taps, size);
    if (found.size() > 1 || (found.empty() && !table.holds_weights)) return std::nullopt;
    method.taps.push_back(found.empty() ? std::nullopt : std::optional(found[0]));
    if (!found.empty()) (table.holds_weights ? weighted : gathered).insert(found[0]);
  }
  // Between two taps, one weight gives the other.
  const size_t least_weights = taps.size() > 2 ? taps.size() : taps.size() - 1;
  if (gathered.size() < taps.size() || (!keeps_step && weighted.size() < least_weights))
    return std::nullopt;
  // A run of neighbours is a slice, however near its length is to that of the axis.
  const std::vector<double>& first = tables[0].traced.block.values;
  if (taps.size() == 1 && first.back() - first.front() == static_cast<double>(count - 1))
    return std::nullopt;
  return method;
}

}  // namespace

std::optional<GatheredResampling> find_gathered_resampling(const Address& address, int64_t size,
                                                           size_t count) {
  const Operator op = address.op;
  GatheredResampling found;
  std::vector<Table> weights;
  WeightFinder finder(count, weights);
  for (const Use& use : op[Role::input].value().uses) {
    const Operator gather = reader_at(op, use);
    if (!gather.is(op.code()) || gather[Role::input] != op[Role::input] ||
        gather.node().options.scalar("axis") != op.node().options.scalar("axis") ||
        gather.operand(address.slot).shape() != op.operand(address.slot).shape())
      continue;
    auto table = trace_table(gather, address.slot, address.column);
    if (!is_line_of(table, count)) continue;
    const axes::AxisMap map = axes::axis_map(gather);
    finder.follow(gather, map, map.operands[address.slot][table->axes[0].second]);
    found.tables.push_back({.traced = std::move(*table)});
  }
  if (found.tables.empty()) return std::nullopt;
  std::ranges::move(weights, std::back_inserter(found.tables));
  for (const Sampling& sampling : samplings) {
    if (sampling.kernel == Sampling::Kernel::smooth_cubic) continue;
    if (auto method = try_method(sampling, found.tables, size, count))
      found.methods.push_back(std::move(*method));
  }
  // The converter has an operator for the usual nearest neighbours of an image.
  if (found.methods.size() == 2 && address.column && op.operand(address.slot).dims().back() != 1 &&
      found.methods[0].sampling->kernel == Sampling::Kernel::nearest)
    std::swap(found.methods[0], found.methods[1]);
  return found.methods.empty() ? std::nullopt : std::optional(std::move(found));
}

}  // namespace shaper::resize::tables
