#include "passes/rewrite/views/elementwise_group.h"

#include <algorithm>
#include <map>

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// Keeps the search from each operator of a long chain short.
constexpr size_t most_members = 24;

/// These keep the type as well, so the change of layout can run on what they make.
bool is_elementwise(OpCode code) {
  const OperatorInfo& about = info(code);
  return (about.family == Family::Unary || about.family == Family::Binary) &&
         !about.has(Trait::stablehlo);
}

bool is_scalar(const Value& value) { return value.fact.shape && value.fact.shape->empty(); }

/// A scalar broadcasts alike in any layout, and a constant can be laid out anew.
bool needs_no_entry(Tensor tensor) {
  return tensor.is_plain_constant() || is_scalar(tensor.value());
}

bool is_of_kind(Operator op, ElementwiseGroup::Kind kind) {
  return kind == ElementwiseGroup::Kind::reshape ? is_reshape(op) : op.is(TRANSPOSE);
}

/// A quick test, which follows just one way up. Every way must end at an entry.
[[gnu::flatten]] bool may_end_group(const Patch& patch, Tensor result,
                                    ElementwiseGroup::Kind kind) {
  const Graph& graph = patch.module()[patch.graph_id()];
  const auto is_made = [&](ValueId id) { return id && graph[id].producer; };
  NodeId node = result.value().producer;
  size_t members = 0;
  for (; node && is_elementwise(graph[node].code); ++members) {
    if (members == most_members) return false;
    const ValueId first = graph[node].operand(0);
    const ValueId next = is_made(first) ? first : graph[node].operand(1);
    if (!is_made(next) || is_scalar(graph[next])) return true;
    node = graph[next].producer;
  }
  return members > 0 && is_of_kind({patch.module(), {patch.graph_id(), node}}, kind);
}

Dims without_leading_ones(const Dims& dims) {
  return {std::ranges::find_if(dims, [](Dim size) { return size != 1; }), dims.end()};
}

Dims last(const Dims& dims, size_t count) {
  return part(dims, dims.size() - std::min(count, dims.size()));
}

}  // namespace

std::optional<ElementwiseGroup> ElementwiseGroup::ending_in(const Patch& patch, Tensor result,
                                                            Kind kind) {
  if (!may_end_group(patch, result, kind) || !result.producer()) return std::nullopt;
  ElementwiseGroup group(kind);
  size_t room = most_members;
  if (!group.gather(result, room) || group.entries_.empty()) return std::nullopt;
  const bool holds = std::ranges::all_of(group.members_, [&](Operator member) {
    return group.can_hoist(patch, member) &&
           (member.result() == result || group.is_read_only_inside(member.result()));
  });
  return holds ? std::optional(std::move(group)) : std::nullopt;
}

bool ElementwiseGroup::gather(Tensor tensor, size_t& room) {
  if (!tensor || needs_no_entry(tensor)) return true;
  const Operator op = tensor.producer();
  if (std::ranges::count(members_, op) + std::ranges::count(entries_, op) > 0) return true;
  if (!is_elementwise(op.code())) return admit_entry(op);
  if (room == 0) return false;
  --room;
  for (const Tensor operand : op.operands()) {
    if (!gather(operand, room)) return false;
  }
  members_.push_back(op);
  return true;
}

bool ElementwiseGroup::admit_entry(Operator op) {
  const bool reshapes = is_reshape(op);
  if (!is_of_kind(op, kind_) || (reshapes && !viewed(op))) return false;
  const auto permutation = reshapes ? Order{} : permutation_of(op);
  const Shape before = op[Role::input].shape();
  const Shape after = op.result().shape();
  if (!permutation || !before || !after) return false;
  if (entries_.empty()) {
    permutation_ = *permutation;
    before_ = *before;
    after_ = *after;
  } else if (reshapes ? *before != before_ || *after != after_ : *permutation != permutation_) {
    return false;
  }
  entries_.push_back(op);
  return true;
}

bool ElementwiseGroup::can_hoist(const Patch& patch, Operator member) const {
  const Tensor result = member.result();
  if (result.type() != entry().result().type() || !result.is_uniformly_encoded()) return false;
  if (kind_ == Kind::reshape && result.shape() != after_) return false;

  const Tensors operands = member.operands();
  return !std::ranges::all_of(operands, needs_no_entry) &&
         std::ranges::all_of(operands, [&](Tensor operand) {
           return !operand.is_plain_constant() || can_lay_out(patch, operand);
         });
}

bool ElementwiseGroup::can_lay_out(const Patch& patch, Tensor constant) const {
  const Dims dims = constant.dims();
  if (!constant.is_uniformly_encoded() || dims.size() > after_.size()) return false;
  if (kind_ == Kind::reshape) {
    // It may vary only along the last axes, and only along those that the reshape leaves alone.
    const size_t varying = without_leading_ones(dims).size();
    return last(before_, varying) == last(after_, varying);
  }
  return patch.can_transpose(constant, inverse(permutation_));
}

Tensor ElementwiseGroup::laid_out(Patch& patch, Tensor constant) const {
  const Dims dims = constant.dims();
  if (kind_ == Kind::reshape) {
    if (dims.size() <= before_.size()) return constant;
    return patch.view(constant, without_leading_ones(dims));
  }
  return product(dims) == 1 ? constant : patch.transposed(constant, inverse(permutation_));
}

bool ElementwiseGroup::is_read_only_inside(Tensor tensor) const {
  size_t inside = 0;
  for (const Operator member : members_)
    inside += static_cast<size_t>(std::ranges::count(member.node().operands, tensor.id()));
  return !tensor.value().is_output() && tensor.value().uses.size() == inside;
}

bool ElementwiseGroup::frees_an_entry() const {
  return std::ranges::any_of(entries_,
                             [&](Operator entry) { return is_read_only_inside(entry.result()); });
}

Tensor ElementwiseGroup::hoist(Patch& patch) const {
  std::map<ValueId, Tensor> hoisted;
  for (const Operator entry : entries_) hoisted[entry.result().id()] = entry[Role::input];
  Tensor result;
  for (const Operator member : members_) {
    Tensors operands = member.operands();
    for (Tensor& operand : operands) {
      const auto [found, is_new] = hoisted.try_emplace(operand.id(), operand);
      if (is_new && operand.is_plain_constant()) found->second = laid_out(patch, operand);
      operand = found->second;
    }
    result = patch.op(member.code(), operands, member.node().options, member.result());
    hoisted[member.result().id()] = result;
  }
  return result;
}

}  // namespace shaper::rewrite
