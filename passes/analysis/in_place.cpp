#include "passes/analysis/in_place.h"

#include <algorithm>

#include "ir/formula/condition.h"
#include "ir/handles.h"

namespace shaper {
namespace {

/// The planner takes a tensor of up to this many bytes for one that has yet to be resized.
constexpr int64_t most_bytes_never_overwritten = 4;

/// Whether the kernel leaves its result in the memory of its input, unchanged.
bool aliases_input(const Node& node) {
  using enum OpCode;
  return node.code == RESHAPE || node.code == SQUEEZE || node.code == EXPAND_DIMS ||
         node.code == BITCAST;
}

/// How many of its leading operands the kernel offers to overwrite.
size_t overwritable_operands(const Node& node) {
  using enum OpCode;
  switch (node.code) {
    case ADD:
    case SUB:
    case MUL:
    case DIV: return 2;
    case SOFTMAX:
    case DYNAMIC_UPDATE_SLICE: return 1;
    default: return 0;
  }
}

/// Every hazard has a view of a tensor that has other readers and borrows its memory.
bool has_view_of_borrowed_memory(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    if (!aliases_input(node) || node.erased) return false;
    const Value& input = graph[node.operands[0]];
    return input.uses.size() > 1 && input.producer &&
           (aliases_input(graph[input.producer]) ||
            overwritable_operands(graph[input.producer]) > 0);
  });
}

/// Inputs, constants and variables lend their memory to nothing, and outputs borrow none.
bool may_lend(Tensor operand, Tensor result) {
  return operand.value().producer && !operand.value().is_variable() && result &&
         !result.value().is_output();
}

Dim bytes_held(Tensor tensor) {
  const size_t width = byte_width(tensor.type());
  return width == 0 ? Dim::unknown() : element_count(tensor.shape()) * static_cast<int64_t>(width);
}

/// Whether the planner picks this operand to be overwritten, before it looks at the owner.
Answer is_picked(Tensor operand, Tensor result) {
  if (!may_lend(operand, result) || !operand.has_one_reader()) return Answer::no;
  const auto before = bytes_held(operand).number();
  const auto after = bytes_held(result).number();
  if (!before || !after) return Answer::unknown;
  return before == after && *before > most_bytes_never_overwritten ? Answer::yes : Answer::no;
}

/// Follows the planner through one graph.
class HazardSearch {
 public:
  HazardSearch(const Module& module, GraphId id)
      : module_(module), id_(id), graph_(module[id]), memories_(graph_.values().size()) {}

  void run(std::vector<InPlaceHazard>& hazards) {
    for (const ValueId value : graph_.value_ids()) memories_[value.index()].viewed = value;
    for (const NodeId node : graph_.schedule()) follow_reads({module_, {id_, node}});
    for (const NodeId node : graph_.schedule()) follow_write({module_, {id_, node}}, hazards);
  }

 private:
  struct Memory {
    /// The tensor that this one is a view of, through any number of views; or itself.
    ValueId viewed;
    /// The rest is kept for such a tensor only, and covers its views.
    NodeId last_reader;
    bool is_borrowed = false;
  };

  Memory& memory_of(ValueId value) { return memories_[memories_[value.index()].viewed.index()]; }

  void follow_reads(Operator op) {
    if (op.is(OpCode::SHAPE) || op.is(OpCode::RANK)) return;
    for (const ValueId operand : op.node().operands) {
      if (operand) memory_of(operand).last_reader = op.ref().node;
    }
    if (aliases_input(op.node()) && may_lend(op[Role::input], op.result()))
      memories_[op.result().id().index()].viewed = memory_of(op[Role::input].id()).viewed;
  }

  void follow_write(Operator op, std::vector<InPlaceHazard>& hazards) {
    for (size_t slot = 0; slot < overwritable_operands(op.node()); ++slot) {
      const Answer picked = is_picked(op.operand(slot), op.result());
      if (picked == Answer::no) continue;
      const Memory memory = memory_of(op.operand(slot).id());
      if (memory.is_borrowed || Tensor(module_, {id_, memory.viewed}).has_one_reader()) {
        memory_of(op.result().id()).is_borrowed = true;
        if (memory.last_reader != op.ref().node)
          hazards.push_back(
              {.writer = op.ref(), .slot = slot, .reader = {id_, memory.last_reader}});
      }
      if (picked == Answer::yes) return;
    }
  }

  const Module& module_;
  GraphId id_;
  const Graph& graph_;
  std::vector<Memory> memories_;
};

}  // namespace

std::vector<InPlaceHazard> find_in_place_hazards(const Module& module) {
  std::vector<InPlaceHazard> hazards;
  for (const GraphId id : module.graph_ids()) {
    if (has_view_of_borrowed_memory(module[id])) HazardSearch(module, id).run(hazards);
  }
  return hazards;
}

void warn_of(const std::vector<InPlaceHazard>& hazards, const Module& module,
             const Listener& listener) {
  if (hazards.empty()) return;
  const InPlaceHazard& first = hazards.front();
  listener.warn(fmt::format(
      "{}: LiteRT may run it in place, and so overwrite a tensor that {} reads later{}\n"
      "  hint: -O1, or any other rewrite, adds the copy that prevents this",
      describe(module, first.writer), describe(module[first.reader.graph], first.reader.node),
      hazards.size() > 1 ? fmt::format(" ({} such places)", hazards.size()) : ""));
}

}  // namespace shaper
