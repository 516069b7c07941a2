#include "passes/resize/batch_editor.h"

#include "ir/constants.h"
#include "ir/made_records.h"
#include "ir/support/diagnostics.h"

namespace shaper {

using enum OpCode;

ValueId BatchEditor::add_value(NodeId near, Value value) {
  const std::string name =
      fmt::format("rebatch/{}_{}", info(graph_[near].code).name, graph_.values().size());
  value.name = module_.storage.keep(std::string_view(name));
  return graph_.add_value(std::move(value));
}

void BatchEditor::write(Value& value, const std::vector<int64_t>& elements) {
  value.buffer = module_.add_buffer(
      *encode(module_.storage, value.stored_type, *integer_contents(to_dims(elements))));
  value.stored = module_.store(Dims{std::ssize(elements)});
}

ValueId BatchEditor::constant(NodeId near, const std::vector<int64_t>& elements, TensorType type) {
  Value value{.stored_type = type};
  write(value, elements);
  return add_value(near, std::move(value));
}

ValueId BatchEditor::add(NodeId near, OpCode code, const ValueIds& operands, TensorType type,
                         Record options) {
  const ValueId result = add_value(near, {.stored_type = type});
  graph_.add_node({.code = code,
                   .options = or_default_options(module_.storage, code, options),
                   .operands = operands,
                   .results = {result},
                   .position = graph_[near].position});
  added_nodes_ = true;
  return result;
}

ValueId BatchEditor::add_like(NodeId near, OpCode code, const ValueIds& operands, ValueId like) {
  const ValueId result = add(near, code, operands, graph_[like].stored_type);
  graph_.set_extras(result, quantized_like(module_.storage, graph_[like]));
  return result;
}

ValueId BatchEditor::batch_vector(NodeId near) {
  if (batch_vector_) return batch_vector_;
  const Record options = module_.storage.record(
      [](Builder& b) { return schema::CreateShapeOptions(b, TensorType::INT32); });
  const ValueId shape = add(near, SHAPE, {input_}, TensorType::INT32, options);
  return batch_vector_ =
             add(near, SLICE, {shape, constant(near, {0}), constant(near, {1})}, TensorType::INT32);
}

ValueId BatchEditor::sizes_with_batch(NodeId near, std::vector<int64_t> sizes, size_t axis,
                                      int64_t per_sample, TensorType type) {
  sizes[axis] = per_sample * new_batch_.value_or(0);
  if (new_batch_) return constant(near, sizes, type);
  std::vector<int64_t> factors(sizes.size());
  factors[axis] = per_sample;
  const ValueId scaled =
      add(near, MUL, {batch_vector(near), constant(near, factors)}, TensorType::INT32);
  const ValueId sum = add(near, ADD, {scaled, constant(near, sizes)}, TensorType::INT32);
  return type == TensorType::INT32 ? sum : add(near, CAST, {sum}, type);
}

void BatchEditor::set_sizes(NodeId node, size_t slot, const std::vector<int64_t>& sizes) {
  const ValueId old = graph_[node].operand(slot);
  const bool is_target = graph_[node].code == RESHAPE;
  const TensorType type = old && !is_target ? graph_[old].stored_type : TensorType::INT32;
  if (old && is_constant(module_, graph_[old]) && graph_[old].uses.size() == 1 &&
      !graph_[old].is_output()) {
    graph_[old].stored_type = type;
    write(graph_[old], sizes);
  } else {
    graph_.set_operand(node, slot, constant(node, sizes, type));
  }
  if (!is_target) return;
  std::vector<int32_t> option(sizes.size());
  std::ranges::transform(sizes, option.begin(),
                         [](int64_t size) { return static_cast<int32_t>(size); });
  graph_[node].options = module_.storage.record(
      [&](Builder& b) { return schema::CreateReshapeOptionsDirect(b, &option); });
}

void BatchEditor::scale_sizes(NodeId node, size_t slot, const Dims& sizes, size_t axis) {
  const ValueId old = graph_[node].operand(slot);
  const TensorType type =
      old && graph_[node].code != RESHAPE ? graph_[old].stored_type : TensorType::INT32;
  auto numbers = to_numbers(sizes);
  if (numbers && new_batch_) {
    (*numbers)[axis] = (*numbers)[axis] / old_batch_ * *new_batch_;
    return set_sizes(node, slot, *numbers);
  }
  const std::vector<int64_t> ones(sizes.size(), 1);
  const ValueId scaled =
      numbers ? sizes_with_batch(node, *numbers, axis, (*numbers)[axis] / old_batch_, type)
              : add(node, MUL, {old, sizes_with_batch(node, ones, axis, 1, type)}, type);
  std::vector<int64_t> divisors = ones;
  divisors[axis] = old_batch_;
  graph_.set_operand(node, slot,
                     numbers || old_batch_ == 1
                         ? scaled
                         : add(node, DIV, {scaled, constant(node, divisors, type)}, type));
  if (graph_[node].code == RESHAPE) graph_[node].options = {};
}

void BatchEditor::reshape_to(NodeId node, const Dims& dims, size_t axis) {
  Dims target = dims;
  target[axis] =
      new_batch_ && dims[axis].is_number() ? floor_div(dims[axis], old_batch_) * *new_batch_ : -1;
  if (std::exchange(graph_[node].code, RESHAPE) != RESHAPE) {
    graph_[node].version = 1;
    graph_[node].extras = {};
  }
  set_sizes(node, 1, *to_numbers(target));
}

void BatchEditor::reshape_operand(NodeId node, size_t slot, const Dims& dims, size_t axis) {
  const ValueId operand = graph_[node].operands[slot];
  const ValueId reshaped = add_like(node, RESHAPE, {operand}, operand);
  reshape_to(graph_[reshaped].producer, dims, axis);
  graph_.set_operand(node, slot, reshaped);
}

void BatchEditor::repeat_operand(NodeId node, size_t slot, size_t axis) {
  const ValueId operand = graph_[node].operands[slot];
  const Dims dims = *graph_[operand].fact.shape;
  if (const auto sizes_slot = repeated_sizes_slot(graph_, operand, axis)) {
    NodeId source = graph_[operand].producer;
    if (graph_[operand].uses.size() > 1 || graph_[operand].is_output()) {
      const Node original = graph_[source];
      const ValueId copy = add_like(node, original.code, original.operands, operand);
      graph_.set_operand(node, slot, copy);
      source = graph_[copy].producer;
      graph_[source].version = original.version;
    }
    return scale_sizes(source, *sizes_slot, dims, axis);
  }
  const ValueId multiples =
      sizes_with_batch(node, std::vector<int64_t>(dims.size(), 1), axis, 1, TensorType::INT32);
  graph_.set_operand(node, slot, add_like(node, TILE, {operand, multiples}, operand));
}

void BatchEditor::keep_old_size(NodeId shape, size_t axis) {
  const ValueId result = graph_[shape].results[0];
  const Dims dims = *graph_[graph_[shape].operands[0]].fact.shape;
  const TensorType type = graph_[result].stored_type;
  std::vector<int64_t> mask(dims.size(), 1);
  std::vector<int64_t> old_size(dims.size(), 0);
  mask[axis] = 0;
  old_size[axis] = dims[axis].offset();

  const ValueId actual = add_value(shape, {.stored_type = type});
  graph_.set_result(shape, 0, actual);
  const ValueId masked = add(shape, MUL, {actual, constant(shape, mask, type)}, type);
  const ValueId sum = add(shape, ADD, {masked, constant(shape, old_size, type)}, type);
  graph_.set_result(graph_[sum].producer, 0, result);
}

void BatchEditor::resize_state(ValueId state) {
  Dims dims = *graph_[state].fact.shape;
  dims[0] = floor_div(dims[0], old_batch_) * *new_batch_;
  graph_[state].stored = module_.store(dims);
}

void BatchEditor::set_option(NodeId node, std::string_view name, int64_t value) {
  graph_[node].options = with_option(module_.storage, graph_[node], name, value);
}

std::optional<size_t> repeated_sizes_slot(const Graph& graph, ValueId value, size_t axis) {
  if (!graph[value].producer) return std::nullopt;
  const Node& node = graph[graph[value].producer];
  if (node.code == FILL) return 0;
  if (node.code != BROADCAST_TO) return std::nullopt;
  const Shape& from = graph[node.operands[0]].fact.shape;
  const size_t from_back = graph[value].fact.shape->size() - axis;
  return from && (from->size() < from_back || (*from)[from->size() - from_back] == 1)
             ? std::optional<size_t>(1)
             : std::nullopt;
}

}  // namespace shaper
