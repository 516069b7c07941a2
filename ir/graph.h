#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/id.h"
#include "ir/operators/operators.h"
#include "ir/tensor/fact.h"
#include "ir/tensor/stored_shape.h"
#include "ir/wire/record.h"

namespace shaper {

using ValueIds = absl::InlinedVector<ValueId, 4>;

/// An operand of a node.
struct Use {
  NodeId node;
  uint32_t slot = 0;
};

/// What a tensor's extras say that is asked all the time. Reading them again would miss the cache.
struct TensorTraits {
  bool variable : 1 = false;
  bool quantized : 1 = false;
  bool sparse : 1 = false;
  bool compressed : 1 =
      false;  ///< In Circle's way; ir/tensor/compression.h knows TFLite Micro's too.
  bool external : 1 = false;  ///< Its data is in another file.

  static TensorTraits of(Record tensor);
};

/// A tensor.
struct Value {
  std::string_view name;
  StoredShape stored;
  /// A Tensor table of either format, for the fields that the graph does not model: quantisation,
  /// sparsity and the like. Exporters carry them over. Change it through Graph.
  Record extras;
  BufferId buffer{0};
  TensorType stored_type = TensorType::FLOAT32;
  bool has_stored_type = true;  ///< The text form may leave it to inference.

  Fact fact;

  // Graph maintains these.
  bool is_input = false;
  TensorTraits traits;
  NodeId producer;
  uint32_t result_slot = 0;
  uint32_t output_count = 0;  ///< How often the graph returns it.
  absl::InlinedVector<Use, 2> uses;

  /// By a node, or by the graph's caller. Otherwise only the file can give it elements.
  [[nodiscard]] bool is_computed() const { return producer || is_input; }
  [[nodiscard]] bool is_output() const { return output_count > 0; }
  /// By a node, or by the graph's caller.
  [[nodiscard]] bool is_read() const { return !uses.empty() || is_output(); }
  [[nodiscard]] bool is_variable() const { return traits.variable; }
  [[nodiscard]] Record quantization() const {
    return extras.child(schema::circle::Tensor::VT_QUANTIZATION);
  }
  [[nodiscard]] Record sparsity() const {
    return extras.child(schema::circle::Tensor::VT_SPARSITY);
  }
  /// Whether its integers stand for real numbers.
  [[nodiscard]] bool is_quantized() const { return traits.quantized; }
};

/// What inference found, or else what was stored.
inline Shape known_shape(const Value& value) {
  return value.fact.visited ? value.fact.shape : value.stored.shape();
}

inline TensorType known_type(const Value& value) {
  return value.fact.visited ? value.fact.type : value.stored_type;
}

/// An operator.
struct Node {
  OpCode code = OpCode::ADD;
  int32_t version = 1;
  std::string_view custom_name;
  Record options;
  Bytes custom_options;
  Record extras;  ///< An Operator table, for the fields that the graph does not model.

  /// Change these two through Graph. An omitted operand or result is none.
  ValueIds operands;
  ValueIds results;
  std::vector<ValueId> intermediates;

  /// No node has a lower position than one whose results it reads.
  uint32_t position = 0;
  /// The operator of the input whose obstacles on a default target this one may keep, if any.
  FileOperatorId inherits_from;
  /// Whether an edit was asked to make it, although the default target lacks it or is slow at it.
  bool is_asked_for = false;
  bool erased = false;
  bool touches_state = false;  ///< Only while rewriting; passes/analysis/effects.h keeps it.

  [[nodiscard]] ValueId operand(size_t slot) const {
    return slot < operands.size() ? operands[slot] : ValueId{};
  }
  /// A trait of the operator, or of the custom operator of this name.
  [[nodiscard]] bool has(Trait trait) const {
    return trait == Trait::fixed_sizes ? is_precompiled() : info(code).has(trait);
  }
  /// Whether it is the custom operator of an accelerator.
  [[nodiscard]] bool is_precompiled() const;
  [[nodiscard]] schema::ActivationFunctionType activation() const;
  /// The subgraphs that its options name, in their order there.
  [[nodiscard]] std::vector<GraphId> callees() const;
};

/// For each axis of an input, the name of its size, or an empty one.
using SizeNames = std::vector<std::string>;

/// A subgraph. Adding a value or a node moves the others, so hold ids, not references, across that.
class Graph {
 public:
  std::string_view name;
  Record extras;  ///< A SubGraph table, for the fields that the graph does not model.
  /// For the inputs whose sizes the text form or an annotation names.
  std::map<ValueId, SizeNames> size_names;

  Value& operator[](ValueId id) { return values_[id.index()]; }
  const Value& operator[](ValueId id) const { return values_[id.index()]; }
  Node& operator[](NodeId id) { return nodes_[id.index()]; }
  const Node& operator[](NodeId id) const { return nodes_[id.index()]; }

  [[nodiscard]] std::span<Value> values() { return values_; }
  [[nodiscard]] std::span<const Value> values() const { return values_; }
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] auto value_ids() const { return ValueId::first(values_.size()); }
  [[nodiscard]] auto node_ids() const { return NodeId::first(nodes_.size()); }
  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<ValueId>& outputs() const { return outputs_; }
  /// The nodes of the operators that call subgraphs, erased ones too.
  [[nodiscard]] const std::vector<NodeId>& callers() const { return callers_; }

  [[nodiscard]] bool has_read_result(NodeId node) const;

  /// Leaves room for rewrites to add to them.
  void reserve(size_t values, size_t nodes);
  ValueId add_value(Value&& value);
  void set_extras(ValueId value, Record extras);
  /// Refuses a value that does not exist, and a result that something else already makes.
  NodeId add_node(Node&& node);
  /// Likewise, and gives it the last position. Appending in an order that runs needs no `sort`.
  NodeId append(Node&& node);
  /// Adds a node that makes its results, but is not yet among the uses of its operands.
  NodeId add_aside(Node&& node);
  /// These two take a node from aside into the graph, and back. Aside, its operands may change.
  void link_operands(NodeId node);
  void unlink_operands(NodeId node);
  /// Forgets the last values and nodes, which must be aside.
  void truncate(size_t values, size_t nodes);
  void set_inputs(std::vector<ValueId> inputs);
  void set_outputs(std::vector<ValueId> outputs);

  /// Each takes constant time on average. `set_operand` lengthens the list if it must.
  void set_operand(NodeId node, size_t slot, ValueId value);
  void set_result(NodeId node, size_t slot, ValueId value);
  /// Unlinks a node. Its results are left without a producer, and its id is not used again.
  void erase(NodeId node);

  /// The nodes with producers first, and otherwise by position, as `sort` last found them.
  [[nodiscard]] const std::vector<NodeId>& schedule() const { return schedule_; }
  /// Renews the schedule and the positions. Refuses a cycle.
  void sort();
  /// Makes this the schedule. It must have each node once, and producers first.
  void reorder(std::vector<NodeId> order);
  /// Keeps only the scheduled nodes, in that order, and the values that have a new id. Those ids
  /// must count up from 0. Facts are lost.
  void compact(std::span<const ValueId> new_ids);

 private:
  void keep_scheduled_nodes();
  void link_results(NodeId node);
  void index_uses();
  void link(NodeId node, uint32_t slot);
  void unlink(NodeId node, uint32_t slot);
  void link_result(NodeId node, uint32_t slot, ValueId value);
  void check(ValueId value) const;

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  /// For each operand of each node, its index among the uses of its value. Only edits need that, so
  /// it is empty until the first.
  std::vector<absl::InlinedVector<uint32_t, 4>> use_indices_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::vector<NodeId> callers_;
  std::vector<NodeId> schedule_;
  bool is_sorted_ = true;
};

/// The name of its operator. A custom one goes by its own.
std::string_view kind_of(const Node& node);
/// `RESHAPE #41`.
std::string label(const Graph& graph, NodeId node);
/// `RESHAPE #41 'attention/reshape'`, after its first result.
std::string describe(const Graph& graph, NodeId node);
/// `'attention/reshape'`; `#7` for a tensor without a name; `#7 'a...z'` for a very long one.
std::string describe(const Graph& graph, ValueId value);

}  // namespace shaper
