// Variables and hash tables.

#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"

namespace shaper {

using namespace ops;
using enum TensorType;

namespace {

/// How far back a read looks for the assignment that it follows.
constexpr uint32_t longest_look_back = 256;

Dim handle_of(const Value& value) {
  const Contents& contents = value.fact.contents;
  return contents && contents->size() == 1 ? contents->front().dim : Dim::unknown();
}

/// What this very run assigned last, if nothing in between can have assigned something else.
std::optional<Fact> just_assigned(const Operation& read, Dim handle) {
  const Graph& graph = read.rule().module()[read.ref().graph];
  const uint32_t position = read.node().position;
  // One that a patch has just made is not in the schedule yet.
  const bool is_scheduled =
      position < graph.schedule().size() && graph.schedule()[position] == read.ref().node;
  if (!handle.is_number() || !is_scheduled) return std::nullopt;
  for (uint32_t back = 1; back <= std::min(position, longest_look_back); ++back) {
    const Node& node = graph[graph.schedule()[position - back]];
    if (node.erased || node.code == OpCode::CUSTOM || info(node.code).calls_subgraphs) break;
    if (node.code != OpCode::ASSIGN_VARIABLE) continue;
    const Dim assigned = handle_of(graph[node.operands[ASSIGN_VARIABLE::variable]]);
    if (assigned == handle) return graph[node.operands[ASSIGN_VARIABLE::input]].fact;
    if (!assigned.is_number()) break;
  }
  return std::nullopt;
}

}  // namespace

void Algorithm::visit(Op<VAR_HANDLE>& op) {
  const Dim handle = op.rule().variables().identify(text_of(op.options().container()),
                                                    text_of(op.options().shared_name()));
  const Shape stored = op.stored_shape().shape();
  op.results({{.shape = element_count(stored) == 1 ? stored : Dims{},
               .contents = integer_contents(Dims{handle}),
               .type = op.stored_type(RESOURCE)}});
}

void Algorithm::visit(Op<ASSIGN_VARIABLE>& op) {
  op.rule().variables().assign(handle_of(op.operand(op.variable)), op.operand(op.input).fact);
}

void Algorithm::visit(Op<READ_VARIABLE>& op) {
  const Dim handle = handle_of(op.operand(op.variable));
  auto variable = just_assigned(op, handle);
  if (!variable) variable = op.rule().variables().read(handle);
  if (!variable) return op.result(op.stored_shape().shape(), op.stored_type(FLOAT32));
  // LiteRT resizes the result only if it has no stored sizes, so a varying one must not get any.
  const bool keeps_rank = is_static(variable->shape) || !op.stored_shape().sizes.empty();
  op.result(keeps_rank ? variable->shape : unranked, op.stored_type(variable->type));
}

void Algorithm::visit(Op<HASHTABLE>& op) { op.result(Dims{1}, op.stored_type(RESOURCE)); }

void Algorithm::visit(Op<HASHTABLE_FIND>& op) { op.result(op.shape(op.keys), op.type(op.fill)); }

void Algorithm::visit(Op<HASHTABLE_IMPORT>& op) {
  op.same(element_count(op.shape(op.keys)), element_count(op.shape(op.entries)),
          "each key must have a value");
}

void Algorithm::visit(Op<HASHTABLE_SIZE>& op) { op.result(Dims{1}, INT64); }

}  // namespace shaper
