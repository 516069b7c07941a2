#include "passes/target/partitions.h"

namespace shaper {
namespace {

/// LiteRT sorts partitions by size with std::sort, which keeps the order of only a few.
constexpr size_t most_partitions_kept_in_order = 3;

}  // namespace

bool widens_half_weights(Operator op) {
  const Tensor stored = op.operand(0);
  return op.is(OpCode::DEQUANTIZE) && stored.type() == TensorType::FLOAT16 &&
         is_constant(op.module(), stored.value());
}

// The side of the first operator takes all that is ready, then the other side does, and so on.
// Operators with effects keep their order. FLOAT16 weights are widened on the CPU, unless nothing
// else runs there.
Partitions::Partitions(const Module& module, GraphId graph, const std::vector<bool>& is_left)
    : turns_(module[graph].nodes().size()) {
  const Graph& nodes = module[graph];
  const bool is_divided = std::ranges::count(is_left, true) > 0;
  const auto runs_on_cpu = [&](NodeId id) {
    return is_left[id.index()] || (is_divided && widens_half_weights({module, {graph, id}}));
  };
  const bool cpu_starts = !nodes.schedule().empty() && runs_on_cpu(nodes.schedule().front());
  uint32_t last_effect = 0;
  for (const NodeId id : nodes.schedule()) {
    uint32_t turn = nodes[id].touches_state ? last_effect : 0;
    for (const ValueId operand : nodes[id].operands) {
      if (operand && nodes[operand].producer)
        turn = std::max(turn, turns_[nodes[operand].producer.index()]);
    }
    const bool is_cpu_turn = (turn % 2 == 0) == cpu_starts;
    if (is_cpu_turn != runs_on_cpu(id)) ++turn;
    turns_[id.index()] = turn;
    if (nodes[id].touches_state) last_effect = turn;
  }

  for (const NodeId id : nodes.schedule()) {
    uint32_t& turn = turns_[id.index()];
    if (runs_on_cpu(id)) {
      turn = on_cpu;
      continue;
    }
    if (turn >= sizes_.size()) sizes_.resize(turn + 1);
    if (sizes_[turn]++ == 0) ++count_;
  }
  largest_ = static_cast<uint32_t>(std::ranges::max_element(sizes_) - sizes_.begin());
  is_tied_ = count_ > 1 && std::ranges::count(sizes_, sizes_[largest_]) > 1;
}

bool Partitions::is_in_largest(NodeId node, Certainty certainty) const {
  const uint32_t turn = turns_[node.index()];
  if (turn == on_cpu || sizes_[turn] != sizes_[largest_]) return false;
  if (count_ <= most_partitions_kept_in_order) return turn == largest_;
  return certainty == Certainty::possible || !is_tied_;
}

}  // namespace shaper
