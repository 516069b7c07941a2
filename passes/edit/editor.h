#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "ir/handles.h"
#include "passes/analysis/effects.h"
#include "passes/analysis/in_place.h"
#include "passes/edit/budget.h"
#include "passes/edit/compact.h"
#include "passes/infer/inference.h"
#include "passes/target/target.h"

namespace shaper {

/// Edits the graph on behalf of a pass that is looking at one node, the root.
///
/// New nodes take the root's place in the order, and are inferred at once. Whatever an edit leaves
/// unread goes at `end`, and whatever it may have enabled is visited again. The
/// graph's outputs keep their tensors, and so their names, order and signatures.
class Editor {
 public:
  Editor(Module& module, Inference& inference, Target target);

  [[nodiscard]] Module& module() const { return module_; }
  [[nodiscard]] Inference& inference() const { return inference_; }
  [[nodiscard]] const Effects& effects() const { return effects_; }
  Budget& budget() { return budget_; }
  [[nodiscard]] GraphId graph_id() const { return root_.graph; }
  [[nodiscard]] Tensor tensor(ValueId id) const { return {module_, {root_.graph, id}}; }
  [[nodiscard]] const Target& target() const { return target_; }
  /// Whether the target has a kernel for this operator.
  [[nodiscard]] bool can_make(OpCode code) const { return target_.has(code); }

  /// Options from a generated `Create...` function: `make(schema::CreateAddOptions, activation)`.
  template <class Create, class... Arguments>
  Record make(Create create, Arguments... arguments) {
    return module_.storage.record([&](Builder& builder) { return create(builder, arguments...); });
  }
  /// The options of `op`, with one scalar changed.
  Record with_option(Operator op, std::string_view name, int64_t value);

  /// `data` must lie in the module's source or storage. `like` lends its quantisation.
  Tensor constant(TensorType type, const Dims& dims, Bytes data, Tensor like = {});
  Tensor floats(const Dims& dims, std::span<const float> elements);
  Tensor int32s(const Dims& dims, std::span<const int64_t> elements);
  Tensor int32s(std::span<const int64_t> elements) {
    return int32s({std::ssize(elements)}, elements);
  }
  /// A tensor without a producer yet.
  Tensor add_value(Value value);
  /// A tensor like one of another subgraph, with the same data if any, and without a producer yet.
  Tensor add_copy(const Value& value);

  // Axis `i` of a transposed constant is axis `permutation[i]` of the original, which counts as
  // having leading axes of size 1 where its rank is lower.

  /// Whether it is a plain constant that can be transposed within the budget.
  [[nodiscard]] bool can_transpose(Tensor constant, const std::vector<size_t>& permutation) const;
  /// All that ask for the same transposition of the same data share one copy.
  Tensor transposed(Tensor constant, const std::vector<size_t>& permutation);

  /// A new node with one new result. `like` lends that its type and quantisation; otherwise the
  /// rule decides the type.
  Tensor add(OpCode code, const std::vector<Tensor>& operands, Record options = {},
             Tensor like = {});
  /// A new node with several results, which have the encoding of `like`.
  std::vector<Tensor> add_several(OpCode code, const std::vector<Tensor>& operands, Record options,
                                  size_t count, Tensor like);
  /// A new node as it is given, whose results have no producer yet.
  Operator add(Node node);
  /// A copy of `op` with other operands and options, and new results of the same encodings.
  Operator add_like(Operator op, const std::vector<Tensor>& operands, Record options);
  /// Puts another operator in the place of `op`, with the same result tensors.
  void become(Operator op, OpCode code, const std::vector<Tensor>& operands, Record options = {});
  /// Puts a changed copy of `inner` in the place of `op`. It keeps at least the version of `inner`.
  void become_copy(Operator op, Operator inner, const std::vector<Tensor>& operands,
                   Record options);
  void set_operand(Operator op, size_t slot, Tensor value);
  void set_operand(Operator op, Role role, Tensor value) { set_operand(op, op.slot(role), value); }
  /// Raises the version of `op` to what it needs now. Each edit here does that for its own node.
  void raise_version(Operator op);
  /// Gives `op` other operands and options at once. It stays the same node.
  void change(Operator op, const std::vector<Tensor>& operands, Record options);

  // The one way to write a RESHAPE. Each keeps the `new_shape` option in agreement with the target.

  /// A new RESHAPE, whose result has the encoding of `input`.
  Tensor reshape(Tensor input, std::span<const int64_t> target);
  /// Puts a RESHAPE of `input` in the place of `op`.
  void become_reshape(Operator op, Tensor input, std::span<const int64_t> target);
  /// Gives a RESHAPE another target: a constant one, or an INT32 vector that may be computed.
  void set_target(Operator reshape, std::span<const int64_t> target);
  void set_target(Operator reshape, Tensor target);
  /// The options of a RESHAPE that has this operand as its target.
  Record reshape_options(Tensor target);

  /// Whether `replace` can. It cannot make an output of an input, or of another output.
  [[nodiscard]] bool can_replace(Tensor result, Tensor with) const;
  /// Makes all readers of an operator's result read `with`, which must hold the same elements in
  /// the same encoding. Afterwards, use neither handle.
  void replace(Tensor result, Tensor with);
  /// Makes the graph take `value`, which has no producer, in place of an input and under its names.
  void set_input(Tensor old, Tensor value);
  /// Makes the graph return `value` as this output, under the old one's names.
  void set_output(size_t index, Tensor value);
  /// Turns a result into a constant with these bytes. Its shape must be static.
  void make_constant(Tensor result, Bytes data) { make_constant(result, module_.add_buffer(data)); }
  void make_constant(Tensor result, BufferId buffer);
  /// Removes a node whatever its effects, for a rewrite that has taken them over.
  void erase(Operator op);

  // For the driver.

  void begin(NodeRef root) { root_ = root; }
  /// Removes a node if it is unread, and then those that only it read. False if it stays.
  bool sweep(NodeRef node);
  /// Sweeps what the edits since `begin` have left unread.
  void end();
  [[nodiscard]] const Origins& origins() const { return origins_; }
  /// Ends the editing: adds the copies that keep LiteRT from overwriting live tensors, stores the
  /// facts, and compacts the module. Afterwards, use neither the editor nor its inference.
  void finish(const Listener& listener);

 private:
  /// Data, the width of its elements, its sizes and a permutation.
  using Transposition =
      std::tuple<const uint8_t*, size_t, std::vector<int64_t>, std::vector<size_t>>;

  static Transposition transposition(Tensor constant, const std::vector<size_t>& permutation);
  BufferId transposed_buffer(Tensor constant, const std::vector<size_t>& permutation);
  void repair(const InPlaceHazard& hazard);
  std::string_view fresh_name(std::string_view stem, std::string_view kind);
  [[nodiscard]] Graph& graph() const { return module_[root_.graph]; }
  Value fresh_value(std::string_view kind, Tensor like);
  void infer(NodeId node);
  void revisit_readers(ValueId value, int depth);
  void release(ValueId value, NodeId reader = {});
  NodeOrigin& origin_of(NodeId node) { return origins_[root_.graph.index()][node.index()]; }
  void redirect(ValueId from, ValueId to);
  void redirect_ports(std::vector<Signature::Port> Signature::* side, ValueId from, ValueId to);
  void detach(ValueId result);
  bool erase_if_unread(NodeId node);

  Module& module_;
  Inference& inference_;
  Target target_;
  Effects effects_;
  Budget budget_;
  Origins origins_;
  NodeRef root_;
  std::vector<NodeId> maybe_unread_;
  std::map<Transposition, BufferId> transpositions_;
  bool has_edited_ = false;
};

}  // namespace shaper
