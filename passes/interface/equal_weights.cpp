#include <cstring>
#include <map>
#include <set>

#include "ir/handles.h"
#include "passes/interface/absorb.h"

namespace shaper {
namespace {

/// Reads only as far as the two are equal.
std::strong_ordering compare_data(Tensor a, Tensor b) {
  if (a.buffer().size() != b.buffer().size() || a.buffer().data() == b.buffer().data())
    return a.buffer().size() <=> b.buffer().size();
  int order = 0;
  a.read_beside(b, [&](Bytes piece, Bytes beside) {
    order = std::memcmp(piece.data(), beside.data(), piece.size());
    return order == 0;
  });
  return order <=> 0;
}

/// ATTENTION writes into its caches, which look like constants.
bool is_shareable(const Module& module, const Graph& graph, const Value& value) {
  const auto writes = [&](Use use) { return graph[use.node].code == OpCode::ATTENTION; };
  return is_constant(module, value) && !module.data(value.buffer).empty() &&
         !module.buffers[value.buffer.index()].holds_indices &&
         std::ranges::none_of(value.uses, writes);
}

}  // namespace

void share_equal_weights(Module& module, GraphId first) {
  Tensors earlier;
  Tensors added;
  for (const GraphId id : module.graph_ids()) {
    for (const ValueId value : module[id].value_ids()) {
      if (is_shareable(module, module[id], module[id][value]))
        (id < first ? earlier : added).emplace_back(module, ValueRef{id, value});
    }
  }
  // Unequal weights differ in their first bytes, so only equal ones are read in full. A set asks
  // about those both ways round.
  std::pair<BufferId, BufferId> last_equal;
  const auto is_less = [&](Tensor a, Tensor b) {
    const std::pair<BufferId, BufferId> both = std::minmax(a.value().buffer, b.value().buffer);
    if (both == last_equal) return false;
    const std::strong_ordering order = compare_data(a, b);
    if (order == 0) last_equal = both;
    return order < 0;
  };
  std::set<Tensor, decltype(is_less)> distinct(is_less);
  std::map<BufferId, BufferId> equals;
  const auto first_equal = [&](Tensor constant) {
    const auto [entry, is_new] = equals.try_emplace(constant.value().buffer);
    if (is_new) entry->second = distinct.insert(constant).first->value().buffer;
    return entry->second;
  };
  std::set<size_t> sizes;
  for (const Tensor constant : added) sizes.insert(constant.buffer().size());
  for (const Tensor constant : earlier) {
    if (sizes.contains(constant.buffer().size())) first_equal(constant);
  }
  for (const Tensor constant : added) module[constant.ref()].buffer = first_equal(constant);
}

}  // namespace shaper
