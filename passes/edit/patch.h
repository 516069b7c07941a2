#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/handles.h"
#include "passes/analysis/movement.h"
#include "passes/edit/budget.h"
#include "passes/target/target.h"

namespace shaper {

class Editor;

/// Why a patch is made. That decides which new obstacles the target lets pass.
enum class Purpose : uint8_t {
  optional,  ///< None, and it may not be slower on a target that knows its speeds.
  /// One of -O1: slow ones, and on a default target, missing ones. Before the model is written,
  /// those are lowered that are not on the kind of operator which it brings in.
  preset,
  requested,  ///< By name: the same, and all that it makes stays as it is.

  lowering,  ///< Those that passes/lower/ accepts in place of the one that goes.
  /// Any. It is one step of an edit that may change shapes, and whose whole is judged at its end.
  required,
};

/// The patch cannot be built. A rewrite or lowering that throws this does not apply.
class DeadEnd : public Fault {
 public:
  static constexpr std::string_view no_reason = "no operators can express it";

  using Fault::Fault;
};

/// Throws DeadEnd unless the condition holds.
void require(bool condition, std::string_view otherwise = DeadEnd::no_reason);
/// Likewise unless the size is a number.
int64_t require_number(Dim size);

/// The type and quantisation of a new tensor. Without a type, its operator's rule decides.
struct Encoding {
  // NOLINTBEGIN(*-explicit-*): callers name a tensor or a type.
  Encoding() = default;
  Encoding(Tensor model) : like(model) {
    if (model) type = model.type();
  }
  /// `quantized` comes from `Quantization`.
  Encoding(TensorType of, Record quantized = {}) : type(of), extras(quantized) {}
  // NOLINTEND(*-explicit-*)

  std::optional<TensorType> type;
  Record extras;
  Tensor like;  ///< It lends its quantisation, in place of `extras`.
};

using Numbers = std::vector<int64_t>;

/// New operators and constants, and what they replace in one graph. Nothing else makes an operator.
///
///     const Tensor y = div[Role::right].sole_producer(SQRT)[Role::input];
///     patch.become(div, MUL, {div[Role::left], patch.op(RSQRT, {y})});
///
/// It is built aside: its operators are inferred at once, but no old tensor knows of them, and the
/// graph reads as it did. `Editor::apply` then takes it whole or drops it, and leaves it empty for
/// further use. One that is not applied goes without a trace. Only one patch at a time may hold
/// operators for a graph.
class Patch {
 public:
  /// New operators take the place of `root` in the order, and are named after it. In a graph
  /// that has no operators yet, it is null.
  Patch(Editor& editor, Operator root, Purpose purpose);
  /// A lowering.
  Patch(Editor& editor, Operator root, const Obstacle& obstacle);
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch() { drop(); }

  [[nodiscard]] Editor& editor() const { return editor_; }
  [[nodiscard]] Module& module() const { return module_; }
  [[nodiscard]] Budget& budget() const { return budget_; }
  [[nodiscard]] const Target& target() const;
  [[nodiscard]] Purpose purpose() const { return purpose_; }
  /// What a lowering is to remove.
  [[nodiscard]] const Obstacle& obstacle() const { return *obstacle_; }
  [[nodiscard]] GraphId graph_id() const { return place_.graph; }
  [[nodiscard]] Tensor tensor(ValueId id) const { return {module_, {place_.graph, id}}; }
  [[nodiscard]] Operator reader(Use use) const { return {module_, {place_.graph, use.node}}; }
  [[nodiscard]] bool changes_nothing() const { return !changes_; }
  [[nodiscard]] bool makes_constants() const { return changes_ && !changes_->stored.empty(); }
  /// For a step that may be slower by itself, but whose operator the next rewrite removes.
  void leave_untimed() { changes().is_untimed = true; }
  /// Whether its time can tell against it.
  [[nodiscard]] bool is_timed() const {
    return purpose_ == Purpose::optional && changes_ && !changes_->is_untimed &&
           (!places_.empty() || !changes_->revised.empty());
  }
  /// From now on, new operators take the place of `op`, which is in the same graph.
  void move_to(Operator op) { place_.node = op.ref().node; }
  /// Drops what it holds, to serve as a new patch in the same graph. Most are tried and stay empty.
  void restart(Operator root, Purpose purpose) {
    drop();
    offers_.reset();
    move_to(root);
    purpose_ = purpose;
  }

  // Options.

  /// From a generated `Create...` function: `make(schema::CreateAddOptions, activation)`.
  template <class Create, class... Arguments>
  Record make(Create create, Arguments... arguments) {
    return module_.storage.record([&](Builder& builder) { return create(builder, arguments...); });
  }
  /// The options of `op`, with one scalar changed.
  Record with_option(Operator op, std::string_view name, int64_t value);
  /// The `new_shape` option that agrees with this target of a RESHAPE.
  Record reshape_options(Tensor target);

  // Constants, in patch_constants.cpp.

  /// `data` must lie in the module's source or storage.
  Tensor constant(const Encoding& encoding, const Dims& dims, Bytes data);
  /// One that shares a buffer, as tensors of several subgraphs may.
  Tensor constant(const Encoding& encoding, const Dims& dims, BufferId buffer);
  /// The buffer of a plain constant, in another shape and perhaps another encoding.
  Tensor view(Tensor constant, const Dims& dims, const Encoding& encoding = {});
  /// Rounds them to the encoding. Throws DeadEnd for one outside its range.
  Tensor numbers(const Encoding& encoding, const Dims& dims, std::span<const double> values);
  Tensor floats(const Dims& dims, std::span<const float> elements);
  Tensor int32s(const Dims& dims, std::span<const int64_t> elements);
  Tensor int32s(std::span<const int64_t> elements) {
    return int32s({std::ssize(elements)}, elements);
  }
  Tensor scalar(float value) { return floats({}, {&value, 1}); }
  /// The element as it is stored, whatever a quantisation makes it stand for.
  Tensor scalar(int64_t element, const Encoding& encoding);
  /// Whether it is a plain constant that can be transposed within the budget. Axis `i` of the copy
  /// is axis `permutation[i]` of the constant, which has leading axes of size 1 if it needs them.
  [[nodiscard]] bool can_transpose(Tensor constant, const Order& permutation) const;
  /// All that ask for the same transposition of the same data share one copy.
  Tensor transposed(Tensor constant, const Order& permutation);

  // Sizes, in patch_sizes.cpp. Numbers become constants, and formulas are computed from the SHAPE
  // of a tensor that is on offer.

  /// Notes that an axis of a tensor has this size. Formulas are made from the first such tensor,
  /// which must come before the operators that they are made for. Offers outlast `Editor::apply`.
  void offer(Tensor tensor, size_t axis, Dim size);
  void offer(Tensor tensor, const Dims& sizes);
  void offer(Tensor tensor) { offer(tensor, tensor.dims()); }
  /// Integers in the static shape `dims`.
  Tensor integers(const Dims& dims, const Dims& values, TensorType type = TensorType::INT32);
  Tensor list(const Dims& values) { return integers({std::ssize(values)}, values); }
  /// `old`, which may be computed, but for each of `values` that is not unknown.
  Tensor patched(Tensor old, const Dims& values);
  /// It has a -1 in place of a lone formula.
  Tensor reshape_target(Dims sizes);
  [[nodiscard]] bool can_reshape_to(const Dims& sizes) const;

  // Operators. In a lowering, a small result of constants is computed at once.

  Tensor op(OpCode code, const Tensors& operands, Record options = {}, const Encoding& result = {});
  /// One with `count` results.
  Tensors op(OpCode code, const Tensors& operands, Record options, const Encoding& results,
             size_t count);
  /// A copy of `op` with other operands and options. Returns its results, of the same encodings.
  Tensors copy(Operator op, const Tensors& operands, Record options);
  Tensors copy(Operator op, const Tensors& operands) {
    return copy(op, operands, op.node().options);
  }
  /// A tensor without a producer yet. Its name is the stem of the one that it will get.
  Tensor add(Value value);
  /// A node as it is given, whose results are such tensors.
  Operator add(Node node);

  // Common operators, in patch_operators.cpp. Those that would change nothing are left out.

  Tensor reshape(Tensor x, const Dims& dims);
  /// Always a RESHAPE of `x`, by this target.
  Tensor reshape_by(Tensor x, Tensor target);
  Tensor reshape_by(Tensor x, std::span<const int64_t> target) {
    return reshape_by(x, int32s(target));
  }
  /// A RESHAPE that keeps the shape, whatever that is.
  Tensor alias(Tensor x);
  /// A plain constant is transposed at once, if the budget allows.
  Tensor transpose(Tensor x, std::span<const size_t> permutation);
  /// Always a TRANSPOSE of `x`.
  Tensor transpose_by(Tensor x, std::span<const size_t> permutation);
  Tensor expand_dims(Tensor x, size_t axis);
  /// As INT32.
  Tensor shape_of(Tensor x);
  Tensor cast(Tensor x, TensorType type);
  /// `count` places along one axis, and all of the other axes.
  Tensor slice(Tensor x, size_t axis, Dim start, Dim count);
  Tensor concatenate(const Tensors& pieces, size_t axis);
  Tensor gather(Tensor x, size_t axis, Tensor indices);
  Tensor gather(Tensor x, size_t axis, const Numbers& indices) {
    return gather(x, axis, int32s(indices));
  }
  /// A DEQUANTIZE that stays one even in a lowering, so that the file holds the small constant. Its
  /// result has the name and the type of `like`.
  Tensor decoded(Tensor constant, Tensor like);
  Tensor broadcast(Tensor x, const Dims& dims);
  /// It keeps the rank.
  Tensor reduce(OpCode code, Tensor x, const Numbers& axes);

  // Changes to the graph. Its outputs keep their tensors, and so their names and signatures.

  /// Whether `replace` can. It cannot make an output of an input, or of another output.
  [[nodiscard]] bool can_replace(Tensor result, Tensor with) const;
  /// The readers of `result` get `with`, which holds the same elements in the same shape and
  /// encoding. Afterwards, use only `result`, and only if `with` was new.
  void replace(Tensor result, Tensor with);
  /// Likewise, and where that cannot be, `result` becomes a copy of `with`.
  void forward(Tensor result, Tensor with);
  /// Likewise for all results of `op`, from tensors that have their elements in any shape.
  void replace(Operator op, const Tensors& elements);
  /// Turns a result of static shape into a constant.
  void make_constant(Tensor result, Bytes data) { make_constant(result, module_.add_buffer(data)); }
  void make_constant(Tensor result, BufferId buffer);

  // These replace `op` with a changed copy, which has its results, its index and its turn.

  void become(Operator op, OpCode code, const Tensors& operands, Record options = {});
  /// It keeps at least the version of `inner`.
  void become_copy(Operator op, Operator inner, const Tensors& operands, Record options);
  void become_reshape(Operator op, Tensor input, Tensor target);
  void become_reshape(Operator op, Tensor input, std::span<const int64_t> target) {
    become_reshape(op, input, int32s(target));
  }
  void change(Operator op, const Tensors& operands, Record options);
  /// `options` must lie in the module's storage.
  void set_custom_options(Operator op, Bytes options) { revision_of(op).custom_options = options; }
  void set_operand(Operator op, size_t slot, Tensor value);
  void set_operand(Operator op, Role role, Tensor value) { set_operand(op, op.slot(role), value); }

  /// Removes an operator whatever its effects, for a patch that takes them over.
  void erase(Operator op) { changes().erased.push_back(op.ref().node); }
  /// The graph takes a new tensor in place of an input, under its names.
  void set_input(Tensor old, Tensor value) { changes().inputs.emplace(old.id(), value.id()); }
  /// The graph returns `value` as this output, under the old one's names.
  void set_output(size_t index, Tensor value) { changes().outputs.emplace_back(index, value.id()); }

 private:
  friend class Editor;
  friend class Stopwatch;
  friend class Wiring;
  class Sizes;

  struct Changes {
    std::map<NodeId, Node> revised;
    std::vector<NodeId> erased;
    std::vector<std::pair<ValueId, ValueId>> replaced;
    std::vector<std::pair<ValueId, BufferId>> stored;
    std::map<ValueId, ValueId> inputs;
    std::vector<std::pair<size_t, ValueId>> outputs;
    /// The tensors that are to stand for an output.
    std::set<ValueId> returned;
    bool is_untimed = false;
  };
  /// Where its own values and nodes begin in the graph's arrays.
  struct Start {
    size_t value;
    size_t node;
  };
  struct SizeSource {
    Tensor tensor;
    size_t axis = 0;
    Dim size;
  };
  struct Offers {
    std::unordered_map<const Formula*, SizeSource> sizes;
    /// Those that are a multiple of a symbol, plus a number.
    std::unordered_map<const Symbol*, SizeSource> multiples;
    std::map<std::pair<const Formula*, int64_t>, Tensor> computed;
  };

  [[nodiscard]] Graph& graph() const { return module_[place_.graph]; }
  [[nodiscard]] bool is_new(Tensor tensor) const {
    return start_ && tensor.id().index() >= start_->value;
  }
  Changes& changes();
  void start();
  Value fresh_value(const Encoding& encoding);
  Tensors add_with_results(Node node, const std::function<Encoding(size_t)>& encoding_of);
  Node& revision_of(Operator op);
  /// Ends what has been built: `clear` once it is part of the graph, and `drop` if it is not.
  void clear();
  void drop() {
    // A required patch may outlast others, and is never refused.
    if (purpose_ != Purpose::required) budget_.restore_growth(growth_left_);
    if (start_ || changes_) discard();
  }
  void discard();

  Editor& editor_;
  Module& module_;
  Budget& budget_;
  NodeRef place_;
  Purpose purpose_;
  const Obstacle* obstacle_ = nullptr;
  double growth_left_;
  std::optional<Start> start_;
  std::vector<NodeId> places_;        ///< Of each new node.
  std::unique_ptr<Changes> changes_;  ///< Null until the first.
  std::unique_ptr<Offers> offers_;
};

/// Whether a result may have this fact in place of `old`: its type and known sizes are the same.
bool may_stand_for(const Fact& fact, const Fact& old);

}  // namespace shaper
