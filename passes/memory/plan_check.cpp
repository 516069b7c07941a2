#include "passes/memory/plan_check.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/handles.h"
#include "ir/support/diagnostics.h"

namespace shaper::memory {
namespace {

class PlanChecker {
 public:
  PlanChecker(const Module& module, const Offsets& offsets) : module_(module), offsets_(offsets) {}

  void run(GraphId id) {
    const Graph& graph = module_[id];
    for (const ValueId input : graph.inputs()) write({id, input});
    read_all(id, graph.inputs());
    for (const NodeId node : graph.schedule()) run(Operator(module_, {id, node}));
    read_all(id, graph.outputs());
  }

 private:
  struct Contents {
    uint64_t end = 0;
    std::set<ValueRef> tensors;  ///< Several, if they are views of each other.
  };
  using ByteRange = std::pair<uint64_t, uint64_t>;

  [[nodiscard]] std::optional<ByteRange> bytes_taken(ValueRef value) const {
    const uint64_t offset = offsets_[value];
    if (offset == unplaced) return std::nullopt;
    const Fact& fact = module_[value].fact;
    const auto count = static_cast<uint64_t>(element_count(fact.shape).offset());
    return ByteRange{offset, offset + count * std::max<size_t>(byte_width(fact.type), 1)};
  }

  void write(ValueRef value) {
    const auto place = bytes_taken(value);
    if (!place) return;
    auto first = written_.lower_bound(place->first);
    if (first != written_.begin() && std::prev(first)->second.end > place->first) --first;
    written_.erase(first, written_.lower_bound(place->second));
    written_[place->first] = {.end = place->second, .tensors = {value}};
  }

  void read(ValueRef value) const {
    const auto place = bytes_taken(value);
    if (!place) return;
    const auto found = written_.find(place->first);
    if (found == written_.end() || !found->second.tensors.contains(value))
      fail<InternalError>("the memory plan overwrites {}", describe(module_, value));
  }

  void read_all(GraphId graph, std::span<const ValueId> values) const {
    for (const ValueId value : values) read({graph, value});
  }

  void run(Operator op) {
    const GraphId graph = op.ref().graph;
    const Node& node = op.node();
    read_all(graph, node.operands);
    const auto made = bytes_taken(op.result().ref());
    const auto lies_under_result = [&](Tensor operand) {
      return made && bytes_taken(operand.ref()) == made &&
             byte_width(operand.type()) == byte_width(op.result().type());
    };
    if (op.has(Trait::view) && lies_under_result(op.operand(0))) {
      written_[made->first].tensors.insert(op.result().ref());
      return;
    }
    for (const ValueId result : node.results) write({graph, result});
    for (const GraphId callee : node.callees()) run(callee);
    // A kernel may read its operands until it has written the last of its results.
    for (const Tensor operand : op.operands()) {
      if (!op.has(Trait::elementwise) || !lies_under_result(operand)) read(operand.ref());
    }
    read_all(graph, node.results);
  }

  const Module& module_;
  const Offsets& offsets_;
  std::map<uint64_t, Contents> written_;  ///< By offset. None overlap.
};

}  // namespace

void check_plan(const Module& module, const Offsets& offsets) {
  PlanChecker(module, offsets).run(GraphId(0));
}

}  // namespace shaper::memory
