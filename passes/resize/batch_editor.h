#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// Makes the edits of a rebatch. Facts are those from before it; new values have none.
class BatchEditor {
 public:
  /// `input` has the batch as its first axis.
  BatchEditor(Module& module, GraphId graph, ValueId input, int64_t old_batch,
              std::optional<int64_t> new_batch)
      : module_(module),
        graph_(module[graph]),
        input_(input),
        old_batch_(old_batch),
        new_batch_(new_batch) {}

  [[nodiscard]] bool added_nodes() const { return added_nodes_; }

  /// Scales one element of an operand that lists sizes, of which `sizes` is what is known.
  void scale_sizes(NodeId node, size_t slot, const Dims& sizes, size_t axis);
  /// Gives an operand these elements. A constant that others read too is copied first.
  void set_sizes(NodeId node, size_t slot, const std::vector<int64_t>& sizes);
  /// Makes a node a RESHAPE to `dims`, all numbers but `axis`, with the new batch in that one.
  void reshape_to(NodeId node, const Dims& dims, size_t axis);
  /// Puts such a RESHAPE before an operand.
  void reshape_operand(NodeId node, size_t slot, const Dims& dims, size_t axis);
  /// Repeats an operand that all samples share along an axis, once for each.
  void repeat_operand(NodeId node, size_t slot, size_t axis);
  /// Makes a SHAPE give what it gave before, so that all arithmetic on sizes stays as it was.
  void keep_old_size(NodeId shape, size_t axis);
  void resize_state(ValueId state);
  void set_option(NodeId node, std::string_view name, int64_t value);

 private:
  ValueId constant(NodeId near, const std::vector<int64_t>& elements,
                   TensorType type = TensorType::INT32);
  ValueId add_value(NodeId near, Value value);
  ValueId add(NodeId near, OpCode code, const ValueIds& operands, TensorType type,
              Record options = {});
  ValueId add_like(NodeId near, OpCode code, const ValueIds& operands, ValueId like);
  ValueId batch_vector(NodeId near);
  ValueId sizes_with_batch(NodeId near, std::vector<int64_t> sizes, size_t axis, int64_t per_sample,
                           TensorType type);
  void write(Value& value, const std::vector<int64_t>& elements);

  Module& module_;
  Graph& graph_;
  ValueId input_;
  int64_t old_batch_;
  std::optional<int64_t> new_batch_;
  ValueId batch_vector_;
  bool added_nodes_ = false;
};

/// If a FILL or BROADCAST_TO makes a value the same all along an axis, its operand that lists
/// sizes.
std::optional<size_t> repeated_sizes_slot(const Graph& graph, ValueId value, size_t axis);

}  // namespace shaper
