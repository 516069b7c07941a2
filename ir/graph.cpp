#include "ir/graph.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/support/platform.h"

namespace shaper {
namespace {

/// Pages that are never touched cost nothing.
template <class T>
void reserve_generously(std::vector<T>& items, size_t count) {
  items.reserve(count + count / 2);
  prefer_huge_pages(items.data(), count * sizeof(T));
}

[[noreturn, gnu::noinline]] void refuse_missing(const Graph& graph, ValueId value) {
  fail("tensor {} does not exist; the subgraph has {}", static_cast<int32_t>(value.index()),
       counted(graph.values().size(), "tensor"));
}

[[noreturn, gnu::noinline]] void refuse_second_source(const Graph& graph, ValueId value) {
  if (const NodeId other = graph[value].producer)
    fail("tensor {} has two producers; the other is {}", describe(graph, value),
         label(graph, other));
  fail("tensor {} is both a result and an input", describe(graph, value));
}

}  // namespace

TensorTraits TensorTraits::of(Record tensor) {
  // The two formats lay out alike all but the last of these fields.
  const auto& common = tensor.as<schema::circle::Tensor>();
  const bool is_circle = tensor.type() == &table_type<schema::circle::Tensor>();
  const auto* parameters = common.quantization();
  return {.variable = common.is_variable(),
          .quantized = parameters != nullptr &&
                       (!items(parameters->scale()).empty() ||
                        parameters->details_type() != schema::circle::QuantizationDetails::NONE),
          .sparse = common.sparsity() != nullptr,
          .compressed = is_circle && static_cast<int>(common.compression_type()) != 0,
          .external = !is_circle && tensor.as<schema::tflite::Tensor>().external_buffer() != 0};
}

bool Node::is_precompiled() const {
  return code == OpCode::CUSTOM && (custom_name == "ethos-u" || custom_name == "DISPATCH_OP" ||
                                    custom_name == "edgetpu-custom-op");
}

schema::ActivationFunctionType Node::activation() const {
  const Field* option = info(code).activation;
  return static_cast<schema::ActivationFunctionType>(option == nullptr ? 0
                                                                       : options.scalar(*option));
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

bool Graph::has_read_result(NodeId node) const {
  return std::ranges::any_of((*this)[node].results,
                             [&](ValueId result) { return result && (*this)[result].is_read(); });
}

void Graph::reserve(size_t values, size_t nodes) {
  reserve_generously(values_, values);
  reserve_generously(nodes_, nodes);
}

void Graph::check(ValueId value) const {
  if (value.index() >= values_.size()) refuse_missing(*this, value);
}

[[gnu::flatten]] ValueId Graph::add_value(Value&& value) {
  value.traits = TensorTraits::of(value.extras);
  values_.push_back(std::move(value));
  return ValueId(values_.size() - 1);
}

void Graph::set_extras(ValueId value, Record extras) {
  (*this)[value].extras = extras;
  (*this)[value].traits = TensorTraits::of(extras);
}

NodeId Graph::add_node(Node&& node) {
  const NodeId id = add_aside(std::move(node));
  link_operands(id);
  return id;
}

NodeId Graph::add_aside(Node&& node) {
  const NodeId id(nodes_.size());
  const auto check_all = [this](const auto& values) {
    for (const ValueId value : values) {
      if (value) check(value);
    }
  };
  check_all(node.intermediates);
  check_all(node.operands);
  if (info(node.code).calls_subgraphs) callers_.push_back(id);
  nodes_.push_back(std::move(node));
  if (!use_indices_.empty()) use_indices_.emplace_back();
  link_results(id);
  return id;
}

void Graph::link_results(NodeId node) {
  uint32_t slot = 0;
  for (const ValueId result : (*this)[node].results) link_result(node, slot++, result);
}

void Graph::link_operands(NodeId node) {
  is_sorted_ = false;
  const size_t count = (*this)[node].operands.size();
  if (!use_indices_.empty()) use_indices_[node.index()].resize(count);
  for (uint32_t slot = 0; slot < count; ++slot) link(node, slot);
}

void Graph::unlink_operands(NodeId node) {
  if (use_indices_.empty()) index_uses();
  for (uint32_t slot = 0; slot < (*this)[node].operands.size(); ++slot) unlink(node, slot);
}

void Graph::truncate(size_t values, size_t nodes) {
  values_.resize(values);
  nodes_.resize(nodes);
  if (!use_indices_.empty()) use_indices_.resize(nodes);
  while (!callers_.empty() && callers_.back().index() >= nodes) callers_.pop_back();
}

[[gnu::flatten]] NodeId Graph::append(Node&& node) {
  const bool was_sorted = is_sorted_;
  node.position = static_cast<uint32_t>(nodes_.size());
  const NodeId id = schedule_.emplace_back(add_node(std::move(node)));
  is_sorted_ = was_sorted && std::ranges::all_of(nodes_.back().results, [this](ValueId result) {
                 return !result || (*this)[result].uses.empty();
               });
  return id;
}

void Graph::index_uses() {
  reserve_generously(use_indices_, nodes_.size());
  for (const Node& node : nodes_) use_indices_.emplace_back(node.operands.size());
  for (const Value& value : values_) {
    for (uint32_t index = 0; index < value.uses.size(); ++index)
      use_indices_[value.uses[index].node.index()][value.uses[index].slot] = index;
  }
}

void Graph::link(NodeId node, uint32_t slot) {
  const ValueId value = (*this)[node].operands[slot];
  if (!value) return;
  auto& uses = (*this)[value].uses;
  if (!use_indices_.empty()) use_indices_[node.index()][slot] = static_cast<uint32_t>(uses.size());
  uses.push_back({.node = node, .slot = slot});
}

void Graph::unlink(NodeId node, uint32_t slot) {
  const ValueId value = (*this)[node].operands[slot];
  if (!value) return;
  auto& uses = (*this)[value].uses;
  const uint32_t index = use_indices_[node.index()][slot];
  const Use moved = uses[index] = uses.back();
  use_indices_[moved.node.index()][moved.slot] = index;
  uses.pop_back();
}

void Graph::link_result(NodeId node, uint32_t slot, ValueId value) {
  if (!value) return;
  check(value);
  Value& result = (*this)[value];
  if (result.is_computed()) refuse_second_source(*this, value);
  result.producer = node;
  result.result_slot = slot;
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
  is_sorted_ = false;
  if (use_indices_.empty()) index_uses();
  ValueIds& operands = (*this)[node].operands;
  auto& indices = use_indices_[node.index()];
  if (slot >= operands.size()) {
    operands.resize(slot + 1);
    indices.resize(slot + 1);
  }
  unlink(node, static_cast<uint32_t>(slot));
  operands[slot] = value;
  link(node, static_cast<uint32_t>(slot));
}

void Graph::set_result(NodeId node, size_t slot, ValueId value) {
  if (const ValueId old = std::exchange((*this)[node].results[slot], {}))
    (*this)[old].producer = {};
  is_sorted_ = false;
  link_result(node, static_cast<uint32_t>(slot), value);
  (*this)[node].results[slot] = value;
}

void Graph::erase(NodeId node) {
  for (size_t slot = 0; slot < (*this)[node].operands.size(); ++slot) set_operand(node, slot, {});
  for (size_t slot = 0; slot < (*this)[node].results.size(); ++slot) set_result(node, slot, {});
  (*this)[node].erased = true;
  is_sorted_ = false;
}

// Depth first, so that a node moves only if it must, which keeps the order of side effects.
void Graph::sort() {
  if (is_sorted_) return;
  std::vector<std::pair<uint32_t, NodeId>> roots;
  roots.reserve(nodes_.size());
  for (const NodeId id : node_ids()) {
    if (!(*this)[id].erased) roots.emplace_back((*this)[id].position, id);
  }
  // What rewrites add comes after a long run that is in order.
  const auto added = std::ranges::is_sorted_until(roots);
  std::sort(added, roots.end());
  std::ranges::inplace_merge(roots, added);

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
  for (const NodeId root : roots | std::views::values) {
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
  is_sorted_ = true;
}

void Graph::reorder(std::vector<NodeId> order) {
  schedule_ = std::move(order);
  for (uint32_t position = 0; position < schedule_.size(); ++position)
    (*this)[schedule_[position]].position = position;
}

void Graph::keep_scheduled_nodes() {
  // Where nodes only go, the others close up, and no second array is needed.
  if (std::ranges::is_sorted(schedule_)) {
    size_t count = 0;
    for (const NodeId id : schedule_) {
      if (Node& node = nodes_[count++]; &node != &(*this)[id]) node = std::move((*this)[id]);
    }
    return nodes_.resize(count);
  }
  std::vector<Node> old = std::exchange(nodes_, {});
  reserve_generously(nodes_, schedule_.size());
  for (const NodeId id : schedule_) nodes_.push_back(std::move(old[id.index()]));
}

[[gnu::flatten]] void Graph::compact(std::span<const ValueId> new_ids) {
  const auto renumber = [&](auto& values) {
    for (ValueId& value : values) value = value ? new_ids[value.index()] : value;
  };
  size_t count = 0;
  for (const ValueId id : value_ids()) {
    if (!new_ids[id.index()]) continue;
    Value& value = values_[count++];
    if (&value != &(*this)[id]) value = std::move((*this)[id]);
    value.fact = {};
    value.producer = {};
    value.uses.clear();
  }
  values_.resize(count);
  renumber(inputs_);
  renumber(outputs_);
  for (auto& [input, names] : std::exchange(size_names, {})) {
    if (const ValueId now = new_ids[input.index()]) size_names[now] = std::move(names);
  }

  keep_scheduled_nodes();
  use_indices_.clear();
  callers_.clear();
  for (const NodeId id : node_ids()) {
    Node& node = (*this)[id];
    renumber(node.operands);
    renumber(node.results);
    renumber(node.intermediates);
    node.position = id.index();
    schedule_[id.index()] = id;
    if (info(node.code).calls_subgraphs) callers_.push_back(id);
    link_results(id);
    link_operands(id);
  }
  is_sorted_ = true;
}

std::string_view kind_of(const Node& node) {
  return node.code == OpCode::CUSTOM ? node.custom_name : info(node.code).name;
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
  if (!named) return label(graph, node);
  const bool is_long = graph[results[0]].name.size() > longest_quoted_name;
  return label(graph, node) + (is_long ? " making tensor " : " ") + describe(graph, results[0]);
}

std::string describe(const Graph& graph, ValueId value) {
  const std::string_view name = graph[value].name;
  if (name.empty()) return fmt::format("#{}", value.index());
  if (name.size() <= longest_quoted_name) return quote(name);
  return fmt::format("#{} {}", value.index(), quote_shortened(name));
}

}  // namespace shaper
