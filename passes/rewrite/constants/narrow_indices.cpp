// PyTorch computes indices in INT64, which few accelerators have. Operators that pass INT64 tensors
// to each other form a group, which is narrowed whole or not at all, so no CAST is added.

#include <numeric>

#include "passes/analysis/integer_bounds.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

bool is_wide(Tensor tensor) { return tensor && tensor.type() == TensorType::INT64; }

/// Whether it gives the same numbers when all its INT64 tensors are INT32, provided that they fit.
bool has_narrow_kernel(Operator op) {
  static constexpr std::array codes{ADD,        ARG_MAX,       ARG_MIN,   BROADCAST_TO,
                                    CAST,       CONCATENATION, CUMSUM,    DYNAMIC_UPDATE_SLICE,
                                    EQUAL,      EXPAND_DIMS,   FILL,      FLOOR_MOD,
                                    GATHER,     GATHER_ND,     GREATER,   GREATER_EQUAL,
                                    LESS,       LESS_EQUAL,    MAXIMUM,   MINIMUM,
                                    MIRROR_PAD, MUL,           NOT_EQUAL, ONE_HOT,
                                    PACK,       PAD,           PADV2,     RANGE,
                                    RESHAPE,    REVERSE_V2,    SELECT,    SELECT_V2,
                                    SHAPE,      SLICE,         SQUEEZE,   STRIDED_SLICE,
                                    SUB,        SUM,           TILE,      TRANSPOSE};
  return !op.node().touches_state && std::ranges::count(codes, op.code()) > 0;
}

class IndexNarrower {
 public:
  explicit IndexNarrower(Rewriter& rewriter) : rewriter_(rewriter) {}

  bool run() {
    const Graph& graph = rewriter_.module()[rewriter_.graph_id()];
    if (std::ranges::none_of(graph.values(), [](const Value& value) {
          return value.fact.type == TensorType::INT64 && value.is_read();
        }))
      return false;
    leaders_.resize(graph.nodes().size());
    std::iota(leaders_.begin(), leaders_.end(), size_t{0});
    stays_wide_.resize(leaders_.size());
    std::vector<Operator> wide;
    for (const NodeId node : graph.schedule()) {
      const Operator op(rewriter_.module(), {rewriter_.graph_id(), node});
      bounds_.add(op);
      if (!is_wide(op.result()) && std::ranges::none_of(op.operands(), is_wide)) continue;
      join_group(op);
      wide.push_back(op);
    }
    std::erase_if(wide, [&](Operator op) { return stays_wide_[leader_of(op.ref().node)]; });
    for (const Operator op : wide) narrow(op);
    return !wide.empty();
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
      if (!rewriter_.budget().allows_copy(tensor)) return false;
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

  Tensor narrowed(Tensor tensor) {
    if (!is_wide(tensor)) return tensor;
    const auto [entry, is_new] = narrowed_.try_emplace(tensor.id().index());
    if (!is_new) return entry->second;
    rewriter_.budget().book_copy(tensor);
    std::vector<int64_t> numbers(static_cast<size_t>(element_count(tensor.shape()).offset()));
    const Bytes data = tensor.data();
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = load<int64_t>(&data[i * sizeof(int64_t)]);
    return entry->second = rewriter_.int32s(*tensor.shape(), numbers);
  }

  Record narrowed_options(Operator op, Tensor input) {
    constexpr TensorType narrow = TensorType::INT32;
    const TensorType result = is_wide(op.result()) ? narrow : op.result().type();
    switch (op.code()) {
      case ARG_MAX: return rewriter_.make(schema::CreateArgMaxOptions, result);
      case ARG_MIN: return rewriter_.make(schema::CreateArgMinOptions, result);
      case SHAPE: return rewriter_.make(schema::CreateShapeOptions, result);
      case CAST: return rewriter_.make(schema::CreateCastOptions, input.type(), result);
      default: return op.node().options;
    }
  }

  void narrow(Operator op) {
    rewriter_.begin(op.ref());
    std::vector<Tensor> operands = op.operands();
    for (Tensor& operand : operands) operand = narrowed(operand);
    const Record options = narrowed_options(op, operands[0]);
    if (!is_wide(op.result())) return rewriter_.change(op, operands, options);
    if (!an_int32_) an_int32_ = rewriter_.int32s({}, std::array<int64_t, 1>{});
    narrowed_[op.result().id().index()] = rewriter_.add(op.code(), operands, options, an_int32_);
  }

  Rewriter& rewriter_;
  IntegerBounds bounds_;
  /// By node: a forest of the groups, and for each root whether its group must stay as it is.
  std::vector<size_t> leaders_;
  std::vector<bool> stays_wide_;
  std::unordered_map<size_t, Tensor> narrowed_;
  Tensor an_int32_;
};

}  // namespace

// INT64 tensors become INT32 where every element fits, in every run. The inputs and outputs of a
// graph and the operands of a call keep their types, and so do the groups that they are in.
bool narrow_indices(Rewriter& rewriter, Operator /*first*/) {
  return IndexNarrower(rewriter).run();
}

}  // namespace shaper::rewrite
