// PyTorch computes indices in INT64, which few accelerators have. Operators that pass INT64 tensors
// to each other form a group, which is narrowed whole or not at all, so no CAST is added.

#include <numeric>

#include "passes/analysis/integer_bounds.h"
#include "passes/edit/index_types.h"
#include "passes/lower/lowering.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

bool is_wide(Tensor tensor) { return tensor && tensor.type() == TensorType::INT64; }

bool has_narrow_kernel(Operator op) {
  return !op.node().touches_state && computes_alike_in_int32(op);
}

class IndexNarrower {
 public:
  explicit IndexNarrower(const Pass& pass) : pass_(pass) {}

  bool run() {
    const Graph& graph = pass_.graph();
    if (std::ranges::none_of(graph.values(), [](const Value& value) {
          return value.fact.type == TensorType::INT64 && value.is_read();
        }))
      return false;
    leaders_.resize(graph.nodes().size());
    std::iota(leaders_.begin(), leaders_.end(), size_t{0});
    stays_wide_.resize(leaders_.size());
    std::vector<Operator> wide;
    for (const NodeId node : graph.schedule()) {
      const Operator op = pass_.at(node);
      bounds_.add(op);
      if (!is_wide(op.result()) && std::ranges::none_of(op.operands(), is_wide)) continue;
      join_group(op);
      wide.push_back(op);
    }
    std::map<size_t, std::vector<Operator>> groups;
    for (const Operator op : wide) {
      if (const size_t leader = leader_of(op.ref().node); !stays_wide_[leader])
        groups[leader].push_back(op);
    }
    bool changed = false;
    for (const std::vector<Operator>& group : groups | std::views::values) changed |= narrow(group);
    return changed;
  }

 private:
  size_t leader_of(NodeId node) {
    size_t at = node.index();
    while (leaders_[at] != at) at = leaders_[at] = leaders_[leaders_[at]];
    return at;
  }

  bool can_narrow(Tensor tensor) {
    constexpr Range int32s{.min = std::numeric_limits<int32_t>::min(), .max = max_size};
    if (tensor.is_plain_constant()) {
      if (!pass_.editor.budget().allows_copy(tensor)) return false;
    } else if (tensor.value().is_output() || !has_narrow_kernel(tensor.producer())) {
      return false;
    }
    return int32s.contains(bounds_.of(tensor));
  }

  void join_group(Operator op) {
    bool stays = !has_narrow_kernel(op) || (is_wide(op.result()) && !can_narrow(op.result()));
    for (const Tensor operand : op.operands()) {
      if (!is_wide(operand)) continue;
      stays = stays || !can_narrow(operand);
      if (!operand.value().producer) continue;
      const size_t leader = leader_of(operand.value().producer);
      stays = stays || stays_wide_[leader];
      leaders_[leader] = op.ref().node.index();
    }
    stays_wide_[op.ref().node.index()] = stays;
  }

  Tensor narrowed(Patch& patch, Tensor tensor) {
    if (!is_wide(tensor)) return tensor;
    const auto [entry, is_new] = narrowed_.try_emplace(tensor.id());
    if (!is_new) return entry->second;
    patch.budget().book_copy(tensor);
    std::vector<int64_t> numbers(static_cast<size_t>(element_count(tensor.shape()).offset()));
    const Bytes data = tensor.data();
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = load<int64_t>(&data[i * sizeof(int64_t)]);
    return entry->second = patch.int32s(*tensor.shape(), numbers);
  }

  bool narrow(const std::vector<Operator>& group) {
    Patch patch(pass_.editor, group.front(), pass_.purpose);
    for (const Operator op : group) {
      patch.move_to(op);
      Tensors operands = op.operands();
      for (Tensor& operand : operands) operand = narrowed(patch, operand);
      const Record options = int32_options(patch, op);
      if (is_wide(op.result())) {
        narrowed_[op.result().id()] = patch.op(op.code(), operands, options, TensorType::INT32);
      } else {
        patch.change(op, operands, options);
      }
    }
    if (pass_.editor.apply(patch, lower::lower_within_patch)) return true;
    narrowed_.clear();
    return false;
  }

  const Pass& pass_;
  IntegerBounds bounds_;
  /// By node: a forest of the groups, and for each root whether its group must stay as it is.
  std::vector<size_t> leaders_;
  std::vector<bool> stays_wide_;
  std::map<ValueId, Tensor> narrowed_;
};

}  // namespace

// INT64 tensors become INT32 where every element fits, in every run. The inputs and outputs of a
// graph and the operands of a call keep their types, and so do the groups that they are in.
bool narrow_indices(const Pass& pass) { return IndexNarrower(pass).run(); }

}  // namespace shaper::rewrite
