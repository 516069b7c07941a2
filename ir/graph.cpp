#include "ir/graph.h"

#include <sys/mman.h>

#include <algorithm>

#include "ir/diagnostics.h"

namespace shaper {
namespace {

/// On a large graph, page faults and TLB misses otherwise take a third of the time.
template <class T>
void prefer_huge_pages(std::vector<T>& items) {
  constexpr size_t huge_page = size_t{1} << 21U;
  void* start = items.data();
  size_t size = items.capacity() * sizeof(T);
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
}

}  // namespace

bool Value::is_quantized() const {
  // The two formats lay out the fields read here alike.
  const auto* parameters = extras.as<schema::circle::Tensor>().quantization();
  return parameters != nullptr &&
         (!items(parameters->scale()).empty() ||
          parameters->details_type() != schema::circle::QuantizationDetails::NONE);
}

std::vector<GraphId> Node::callees() const {
  std::vector<GraphId> graphs;
  const OperatorInfo& about = info(code);
  if (!about.calls_subgraphs) return graphs;
  for (const Field& field : about.options->fields) {
    if (!names_subgraphs(field)) continue;
    if (field.kind == Field::Kind::scalar) {
      const int64_t index = options.scalar(field);
      // A composite that a delegate must run may come without its decomposition.
      if (code != OpCode::STABLEHLO_COMPOSITE || index > 0) graphs.emplace_back(index);
      continue;
    }
    const Bytes list = options.bytes(field);
    for (size_t at = 0; at < list.size(); at += field.size)
      graphs.emplace_back(field.read(&list[at]));
  }
  return graphs;
}

void Graph::reserve(size_t values, size_t nodes) {
  values_.reserve(values);
  nodes_.reserve(nodes);
  use_indices_.reserve(nodes);
  prefer_huge_pages(values_);
  prefer_huge_pages(nodes_);
}

void Graph::check(ValueId value) const {
  if (value.index() < values_.size()) return;
  fail("tensor {} does not exist; the subgraph has {}", static_cast<int32_t>(value.index()),
       counted(values_.size(), "tensor"));
}

ValueId Graph::add_value(Value value) {
  value.holds_state = value.extras.as<schema::circle::Tensor>().is_variable();
  values_.push_back(std::move(value));
  return ValueId(values_.size() - 1);
}

NodeId Graph::add_node(Node node) {
  const NodeId id(nodes_.size());
  const ValueIds operands = std::exchange(node.operands, ValueIds(node.operands.size()));
  const ValueIds results = std::exchange(node.results, ValueIds(node.results.size()));
  for (const ValueId value : node.intermediates) {
    if (value) check(value);
  }
  nodes_.push_back(std::move(node));
  use_indices_.emplace_back(operands.size());
  for (size_t slot = 0; slot < operands.size(); ++slot) set_operand(id, slot, operands[slot]);
  for (size_t slot = 0; slot < results.size(); ++slot) set_result(id, slot, results[slot]);
  return id;
}

void Graph::set_inputs(std::vector<ValueId> inputs) {
  for (const ValueId value : inputs) check(value);
  for (const ValueId value : inputs_) (*this)[value].is_input = false;
  inputs_ = std::move(inputs);
  for (const ValueId value : inputs_) (*this)[value].is_input = true;
}

void Graph::set_outputs(std::vector<ValueId> outputs) {
  for (const ValueId value : outputs) check(value);
  for (const ValueId value : outputs_) --(*this)[value].output_count;
  outputs_ = std::move(outputs);
  for (const ValueId value : outputs_) ++(*this)[value].output_count;
}

void Graph::set_operand(NodeId node, size_t slot, ValueId value) {
  if (value) check(value);
  ValueIds& operands = (*this)[node].operands;
  auto& indices = use_indices_[node.index()];
  if (slot >= operands.size()) {
    operands.resize(slot + 1);
    indices.resize(slot + 1);
  }
  if (const ValueId old = std::exchange(operands[slot], value)) {
    auto& uses = (*this)[old].uses;
    const Use moved = uses[indices[slot]] = uses.back();
    use_indices_[moved.node.index()][moved.slot] = indices[slot];
    uses.pop_back();
  }
  if (!value) return;
  indices[slot] = static_cast<uint32_t>((*this)[value].uses.size());
  (*this)[value].uses.push_back({.node = node, .slot = static_cast<uint32_t>(slot)});
}

void Graph::set_result(NodeId node, size_t slot, ValueId value) {
  if (const ValueId old = std::exchange((*this)[node].results[slot], {}))
    (*this)[old].producer = {};
  if (!value) return;
  check(value);
  Value& result = (*this)[value];
  if (result.producer) {
    fail("tensor {} has two producers; the other is {}", describe(*this, value),
         label(*this, result.producer));
  }
  if (result.is_input) fail("tensor {} is both a result and an input", describe(*this, value));
  result.producer = node;
  (*this)[node].results[slot] = value;
}

void Graph::erase(NodeId node) {
  for (size_t slot = 0; slot < (*this)[node].operands.size(); ++slot) set_operand(node, slot, {});
  for (size_t slot = 0; slot < (*this)[node].results.size(); ++slot) set_result(node, slot, {});
  (*this)[node].erased = true;
}

// Depth first, so that a node moves only if it must, which keeps the order of side effects.
void Graph::sort() {
  std::vector<NodeId> roots;
  for (const NodeId id : node_ids()) {
    if (!(*this)[id].erased) roots.push_back(id);
  }
  const auto position = [this](NodeId id) { return (*this)[id].position; };
  if (!std::ranges::is_sorted(roots, {}, position)) std::ranges::stable_sort(roots, {}, position);

  enum class Mark : uint8_t { unseen, open, done };
  std::vector<Mark> marks(nodes_.size());
  std::vector<Use> path;
  schedule_.clear();
  schedule_.reserve(roots.size());
  const auto enter = [&](NodeId id) {
    Mark& mark = marks[id.index()];
    if (mark == Mark::open)
      fail("{} is part of a cycle: it reads its own result", describe(*this, id));
    if (mark == Mark::done) return;
    mark = Mark::open;
    path.push_back({.node = id});
  };
  for (const NodeId root : roots) {
    for (enter(root); !path.empty();) {
      const auto [id, slot] = path.back();
      Node& node = (*this)[id];
      if (slot < node.operands.size()) {
        ++path.back().slot;
        const ValueId operand = node.operands[slot];
        if (operand && (*this)[operand].producer) enter((*this)[operand].producer);
        continue;
      }
      marks[id.index()] = Mark::done;
      node.position = static_cast<uint32_t>(schedule_.size());
      schedule_.push_back(id);
      path.pop_back();
    }
  }
}

std::string label(const Graph& graph, NodeId node) {
  const Node& n = graph[node];
  const bool has_own_name = n.code == OpCode::CUSTOM && !n.custom_name.empty();
  return fmt::format("{} #{}", has_own_name ? escaped(n.custom_name) : info(n.code).name,
                     node.index());
}

std::string describe(const Graph& graph, NodeId node) {
  const ValueIds& results = graph[node].results;
  const bool named = !results.empty() && results[0] && !graph[results[0]].name.empty();
  return label(graph, node) + (named ? " " + describe(graph, results[0]) : "");
}

std::string describe(const Graph& graph, ValueId value) {
  return graph[value].name.empty() ? fmt::format("#{}", value.index()) : quote(graph[value].name);
}

}  // namespace shaper
