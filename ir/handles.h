#pragma once

// Handles for matching. They hold ids, so they stay valid while the graph grows. A null handle
// matches nothing, so that chains such as `op.operand(0).producer(MUL).operand(1)` need one test.

#include <functional>
#include <optional>
#include <vector>

#include "ir/module.h"
#include "ir/tensor/constants.h"

namespace shaper {

using Activation = schema::ActivationFunctionType;

class Operator;

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Module& module, ValueRef ref) : module_(ref.value ? &module : nullptr), ref_(ref) {}

  explicit operator bool() const { return module_ != nullptr; }
  friend bool operator==(Tensor a, Tensor b) { return a.ref_.value == b.ref_.value; }
  [[nodiscard]] ValueId id() const { return ref_.value; }
  [[nodiscard]] ValueRef ref() const { return ref_; }
  /// The reference lasts only until the graph grows. A null handle gives an unranked blank.
  [[nodiscard, gnu::always_inline]] const Value& value() const {
    return module_ == nullptr ? blank : (*module_)[ref_];
  }

  /// A copy, since a reference would not last while the graph grows.
  [[nodiscard]] Shape shape() const { return value().fact.shape; }
  /// These two take an unranked tensor for a scalar.
  [[nodiscard]] Dims dims() const { return value().fact.shape ? *value().fact.shape : Dims{}; }
  [[nodiscard]] size_t rank() const { return value().fact.shape ? value().fact.shape->size() : 0; }
  [[nodiscard]] TensorType type() const { return value().fact.type; }
  /// FLOAT32, whose arithmetic no quantisation parameter changes.
  [[nodiscard]] bool is_float() const { return *this && type() == TensorType::FLOAT32; }
  [[nodiscard]] bool is_quantized() const { return value().is_quantized(); }
  /// Whether an element's encoding does not depend on where it lies, as per-axis scales do.
  [[nodiscard]] bool is_uniformly_encoded() const;

  /// Null for a producer with state or side effects, which no rewrite may look through.
  [[nodiscard]] Operator producer() const;
  [[nodiscard]] Operator producer(OpCode code) const;
  /// The code of the producer, whatever its effects. Without one, that of a blank operator.
  [[nodiscard]] OpCode made_by() const;
  /// The producer, if just one operand reads this tensor and the graph does not return it.
  [[nodiscard]] Operator sole_producer(OpCode code) const;
  [[nodiscard]] bool has_one_reader() const {
    return value().uses.size() == 1 && !value().is_output();
  }

  [[nodiscard]] bool is_computed() const { return value().is_computed(); }
  /// A constant whose buffer holds its elements in row-major order.
  [[nodiscard]] bool is_plain_constant() const {
    return *this && !value().producer && has_plain_data(*module_, value());
  }
  /// For its size or its address.
  [[nodiscard]] Bytes buffer() const;
  /// Its buffer, to be read. It need not be aligned.
  [[nodiscard]] Bytes data() const;
  /// For a look at all of it in little memory; stops, and returns false, once `read` does.
  bool read_in_pieces(const std::function<bool(Bytes)>& read) const;
  /// Likewise, side by side with a buffer of the same size, which may be another module's.
  bool read_beside(Tensor other, const std::function<bool(Bytes, Bytes)>& read) const;
  /// The elements of a plain FLOAT32 constant. This reads them all, so match everything else first.
  [[nodiscard]] std::optional<std::vector<float>> floats() const;
  /// The element of a FLOAT32 constant that has exactly one, whatever its rank.
  [[nodiscard]] std::optional<float> single_float() const;
  /// The elements of a small integer tensor, constant or computed, as numbers or formulas.
  [[nodiscard]] std::optional<Dims> integers() const;
  /// Only if all of them are numbers.
  [[nodiscard]] std::optional<std::vector<int64_t>> numbers() const;

 private:
  static const Value blank;

  const Module* module_ = nullptr;
  ValueRef ref_;
};

using Tensors = std::vector<Tensor>;

/// The operands or the results that an operator had when it was asked. Unlike `Tensors`, which it
/// converts to, it allocates nothing for a few of them.
class TensorList {
 public:
  struct Iterator {
    using value_type = Tensor;
    using difference_type = ptrdiff_t;

    Tensor operator*() const { return {*list->module_, {list->graph_, *id}}; }
    Iterator& operator++() {
      ++id;
      return *this;
    }
    Iterator operator++(int) { return {list, id++}; }
    friend bool operator==(Iterator a, Iterator b) { return a.id == b.id; }

    const TensorList* list = nullptr;
    const ValueId* id = nullptr;
  };

  /// The module is null only if there are no ids.
  TensorList(const Module* module, GraphId graph, ValueIds ids)
      : module_(module), graph_(graph), ids_(std::move(ids)) {}

  [[nodiscard]] Iterator begin() const { return {this, ids_.begin()}; }
  [[nodiscard]] Iterator end() const { return {this, ids_.end()}; }
  [[nodiscard]] size_t size() const { return ids_.size(); }
  [[nodiscard]] bool empty() const { return ids_.empty(); }
  Tensor operator[](size_t index) const { return *Iterator{this, &ids_[index]}; }
  [[nodiscard]] Tensor back() const { return (*this)[size() - 1]; }

  operator Tensors() const;  // NOLINT(*-explicit-*): patches take Tensors.
  bool operator==(const Tensors& tensors) const;

 private:
  const Module* module_;
  GraphId graph_;
  ValueIds ids_;
};

class Operator {
 public:
  Operator() = default;
  Operator(const Module& module, NodeRef ref) : module_(ref.node ? &module : nullptr), ref_(ref) {}

  explicit operator bool() const { return module_ != nullptr; }
  friend bool operator==(Operator a, Operator b) { return a.ref_.node == b.ref_.node; }
  [[nodiscard]] NodeRef ref() const { return ref_; }
  [[nodiscard]] const Module& module() const { return *module_; }
  /// The reference lasts only until the graph grows. A null handle gives a blank.
  [[nodiscard, gnu::always_inline]] const Node& node() const {
    return module_ == nullptr ? blank : (*module_)[ref_];
  }

  [[nodiscard]] OpCode code() const { return node().code; }
  [[nodiscard, gnu::always_inline]] bool is(OpCode expected) const {
    return *this && (*module_)[ref_].code == expected;
  }
  [[nodiscard]] bool has(Trait trait) const { return node().has(trait); }
  /// Null where it is omitted.
  [[nodiscard]] Tensor operand(size_t slot) const;
  /// Null where it is omitted, or the operator has no operand of this name.
  [[nodiscard]] Tensor operator[](Role role) const;
  [[nodiscard]] size_t slot(Role role) const { return info(code()).slot(role); }
  [[nodiscard]] Tensor result(size_t index = 0) const;
  [[nodiscard]] TensorList operands() const;
  [[nodiscard]] TensorList results() const;

  /// The defaults where it has none. The reference stays valid.
  template <class Options>
  [[nodiscard]] const Options& options() const {
    return node().options.as<Options>();
  }
  [[nodiscard]] Activation activation() const { return node().activation(); }

 private:
  static const Node blank;

  const Module* module_ = nullptr;
  NodeRef ref_;
};

/// Whether equal bytes in the two mean equal numbers: the same type and quantisation.
bool same_encoding(Tensor a, Tensor b);
/// Whether both are ranked, and equal in shape for every size that the model accepts.
bool same_shape(Tensor a, Tensor b);

/// Whether its shape is static, and has no elements.
bool is_statically_empty(Tensor tensor);
/// Whether it is stored in the file, or is the DEQUANTIZE of such a tensor.
bool may_be_weights(Tensor tensor);
/// Whether its elements are integers that follow from the sizes of the inputs, if not numbers.
bool holds_sizes(Tensor tensor);
/// The operator behind a use of a tensor in the graph of `op`.
inline Operator reader_at(Operator op, const Use& use) {
  return {op.module(), {op.ref().graph, use.node}};
}
/// Whether it hands its tensors to subgraphs that the model has.
inline bool is_call(Operator op) { return op.has(Trait::calls) && !op.node().callees().empty(); }

inline OpCode Tensor::made_by() const {
  const NodeId node = value().producer;
  return node ? (*module_)[ref_.graph][node].code : Operator{}.code();
}

inline Operator Tensor::producer() const {
  const NodeRef node{ref_.graph, value().producer};
  return node.node && !(*module_)[node].touches_state ? Operator(*module_, node) : Operator{};
}

inline Operator Tensor::producer(OpCode code) const {
  return made_by() == code ? producer() : Operator{};
}

inline Tensor Operator::operand(size_t slot) const {
  return *this ? Tensor(*module_, {ref_.graph, (*module_)[ref_].operand(slot)}) : Tensor{};
}

inline Tensor Operator::result(size_t index) const {
  return index < node().results.size() ? Tensor(*module_, {ref_.graph, node().results[index]})
                                       : Tensor{};
}

}  // namespace shaper
