#include "passes/memory/plan_tables.h"

#include <algorithm>
#include <numeric>

#include "passes/memory/kernel_needs.h"
#include "passes/metadata/entries.h"

namespace shaper::memory {
namespace {

constexpr uint32_t left_to_runtime = UINT32_MAX;
constexpr size_t micro_header_words = 3;

uint32_t table_offset(uint64_t offset) {
  if (offset > INT32_MAX) fail("a memory plan cannot hold more than 2 GiB");
  return static_cast<uint32_t>(offset);
}

/// luci names an entry by its node's place in a walk of luci's own graph, from the last output to
/// the first. That graph also has nodes for inputs, outputs, constants and omitted operands, and
/// for each result of an operator that may have several.
class LuciPlan {
 public:
  LuciPlan(const Module& module, const Offsets& offsets, uint64_t planned)
      : module_(module),
        graph_(module[GraphId(0)]),
        offsets_(offsets),
        end_(planned),
        is_tensor_met_(graph_.values().size()),
        is_operator_met_(graph_.nodes().size()) {}

  std::vector<uint32_t> table() {
    for (const ValueId output : graph_.outputs() | std::views::reverse) {
      walk(output);
      entries_.push_back({.turn = UINT32_MAX});
    }
    for (const ValueId value : graph_.value_ids()) {
      if (!is_tensor_met_[value.index()] && !is_operator_met(graph_[value].producer))
        refuse(describe(module_, ValueRef{GraphId(0), value}) + ", which no output needs");
    }
    std::vector<uint32_t> by_turn(entries_.size());
    std::iota(by_turn.begin(), by_turn.end(), 0);
    std::ranges::stable_sort(by_turn, {}, [&](uint32_t id) { return entries_[id].turn; });
    for (uint32_t turn = 0; turn < by_turn.size(); ++turn) entries_[by_turn[turn]].turn = turn;

    std::vector<uint32_t> words{static_cast<uint32_t>(entries_.size())};
    for (uint32_t id = 0; id < entries_.size(); ++id) {
      const Entry& entry = entries_[id];
      words.insert(words.end(), {id, static_cast<uint32_t>(2 + entry.scratch.size()), entry.turn,
                                 table_offset(entry.offset)});
      for (const uint64_t offset : entry.scratch) words.push_back(table_offset(end_ + offset));
    }
    return words;
  }

 private:
  struct Entry {
    uint32_t turn = 0;
    uint64_t offset = 0;
    std::vector<uint64_t> scratch{};  ///< Offsets from the end of all else.
  };

  [[noreturn]] static void refuse(const std::string& what) {
    fail("{} has no place for {}", one_plan_name, what);
  }

  [[nodiscard]] bool is_operator_met(NodeId node) const {
    return node && is_operator_met_[node.index()];
  }

  static bool has_result_nodes(Operator op) {
    return op.is(OpCode::CUSTOM) ||
           (info(op.code()).results != 1 && !op.is(OpCode::FULLY_CONNECTED));
  }

  /// With the operands that luci adds.
  static size_t arity(Operator op) {
    const OperatorInfo& about = info(op.code());
    if (!op.node().callees().empty() || op.is(OpCode::SVDF) ||
        op.is(OpCode::BIDIRECTIONAL_SEQUENCE_LSTM))
      refuse(describe(op.module(), op.ref()));
    const bool is_filled = op.is(OpCode::RESHAPE) || op.is(OpCode::TRANSPOSE_CONV);
    return is_filled ? about.roles.size() : op.node().operands.size();
  }

  static std::vector<uint64_t> scratch_of(Operator op) {
    using enum OpCode;
    if (op.is(BATCH_MATMUL)) return {0, stored_bytes(op.operand(0))};
    if (op.is(CONV_2D) || op.is(DEPTHWISE_CONV_2D) || op.is(AVERAGE_POOL_2D)) return {0};
    return {};
  }

  static uint64_t stored_bytes(Tensor tensor) {
    const auto count = static_cast<uint64_t>(element_count(tensor.shape()).offset());
    return count * std::max<size_t>(byte_width(tensor.type()), 1);
  }

  uint64_t append(uint64_t bytes) {
    return std::exchange(end_, end_ + round_up(bytes, arena_alignment));
  }

  uint64_t offset_of(ValueId value) {
    const ValueRef ref{GraphId(0), value};
    return offsets_[ref] != unplaced ? offsets_[ref] : append(stored_bytes({module_, ref}));
  }

  void walk(ValueId root) {
    std::vector<std::pair<ValueId, size_t>> path{{root, 0}};
    while (!path.empty()) {
      const auto [value, slot] = path.back();
      const Operator op(module_, {GraphId(0), graph_[value].producer});
      if (op && !is_operator_met(op.ref().node) && slot < arity(op)) {
        ++path.back().second;
        if (const Tensor operand = op.operand(slot)) {
          path.emplace_back(operand.id(), 0);
        } else {
          entries_.push_back(
              {.offset = append(op.is(OpCode::RESHAPE) ? sizeof(int32_t) * max_rank : 0)});
        }
        continue;
      }
      path.pop_back();
      if (!is_tensor_met_[value.index()]) add_nodes(op, value);
    }
  }

  void add_nodes(Operator op, ValueId value) {
    is_tensor_met_[value.index()] = true;
    if (!op) return entries_.push_back({.offset = offset_of(value)});
    const uint32_t turn = op.node().position + 1;
    if (has_result_nodes(op) && !is_operator_met(op.ref().node)) {
      // luci makes a node for an unread result too, which the walk would not reach.
      for (const ValueId result : op.node().results) {
        if (result && !graph_[result].is_read())
          refuse("the unread result of " + describe(module_, op.ref()));
      }
      entries_.push_back({.turn = turn});
    }
    is_operator_met_[op.ref().node.index()] = true;
    entries_.push_back({.turn = turn, .offset = offset_of(value), .scratch = scratch_of(op)});
  }

  const Module& module_;
  const Graph& graph_;
  const Offsets& offsets_;
  uint64_t end_;
  std::vector<bool> is_tensor_met_;
  std::vector<bool> is_operator_met_;
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<uint32_t> micro_plan_table(const Module& module, const Offsets& offsets) {
  // A version, the number of subgraphs, and that of the offsets.
  std::vector<uint32_t> words{0, static_cast<uint32_t>(module.graphs.size()), 0};
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId value : module[graph].value_ids()) {
      const uint64_t offset = offsets[{graph, value}];
      words.push_back(offset == unplaced ? left_to_runtime : table_offset(offset));
    }
  }
  words[2] = static_cast<uint32_t>(words.size() - micro_header_words);
  return words;
}

std::optional<Offsets> read_micro_plan(const Module& module) {
  const Metadata* entry = module.find_metadata(micro_plan_name);
  const Bytes table = entry == nullptr ? Bytes{} : module.data(entry->buffer);
  if (table.size() != sizeof(uint32_t) * micro_plan_table(module, {}).size()) return std::nullopt;
  Offsets offsets;
  size_t word = micro_header_words;
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId value : module[graph].value_ids()) {
      const auto offset = load<uint32_t>(&table[sizeof(uint32_t) * word++]);
      if (offset != left_to_runtime) offsets.set({graph, value}, offset);
    }
  }
  return offsets;
}

std::vector<uint32_t> one_plan_table(const Module& module, const Offsets& offsets,
                                     uint64_t planned) {
  return LuciPlan(module, offsets, planned).table();
}

}  // namespace shaper::memory
