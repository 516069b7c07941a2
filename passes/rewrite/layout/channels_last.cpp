#include "passes/rewrite/layout/channels_last.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/ports.h"
#include "passes/rewrite/layout/order.h"

namespace shaper::layout {
namespace {

constexpr size_t image_rank = 4;

Order to_channels_last() { return {0, 2, 3, 1}; }

bool has_transpose_kernel(TensorType type) {
  using enum TensorType;
  return std::ranges::count(std::array{FLOAT32, INT8, UINT8, INT16, INT32, INT64, BOOL}, type) > 0;
}

/// Whether this input or output is to change. Refuses one that should, but cannot.
bool is_image_port(const rewrite::Pass& pass, Tensor port) {
  const Module& module = pass.editor.module();
  const auto refuse = [&](std::string_view reason) {
    fail_at<BadRequest>(locus_of(module, port.ref()), "cannot make {} NHWC: {}",
                        describe(module, port.ref()), reason);
  };
  if (!port.shape() && has_transpose_kernel(port.type())) refuse("its rank is not known");
  if (!port.shape() || port.shape()->size() != image_rank) return false;
  if (!pass.editor.inference().is_entry(pass.id)) refuse("another subgraph calls this one");
  if (pass.graph().schedule().empty()) refuse("its graph has no operator");
  if (!has_transpose_kernel(port.type())) refuse("TRANSPOSE does not take its type");
  const Value& value = port.value();
  if (value.is_variable() || value.traits.sparse || Quantization(value).details())
    refuse("it is a variable, sparse, or quantised in blocks");
  return true;
}

StoredShape stored_channels_last(Storage& storage, const StoredShape& stored) {
  const auto reorder = [&](std::span<const int32_t> sizes) -> std::span<const int32_t> {
    if (sizes.size() != image_rank) return {};
    std::vector<int32_t> result;
    for (const size_t axis : to_channels_last()) result.push_back(sizes[axis]);
    return storage.keep(std::span<const int32_t>(result));
  };
  return {.sizes = reorder(stored.sizes),
          .signature = reorder(stored.signature),
          .ranked = stored.sizes.size() == image_rank};
}

/// A tensor like `port` in NHWC, without a producer yet.
Tensor add_channels_last(Patch& patch, Tensor port) {
  Module& module = patch.module();
  const Value& old = port.value();
  Value value{.name = old.name,
              .stored = stored_channels_last(module.storage, old.stored),
              .extras = old.extras,
              .stored_type = port.type(),
              .fact = {.shape = permuted(port.dims(), to_channels_last()),
                       .type = port.type(),
                       .visited = true}};
  if (const Quantization quantization(old); quantization.is_per_axis()) {
    if (quantization.axis() >= image_rank)
      fail_at(locus_of(module, port.ref()), "{} is quantised along an axis that it lacks",
              describe(module, port.ref()));
    value.extras =
        quantization.with_axis(module.storage, inverse(to_channels_last())[quantization.axis()]);
  }
  return patch.add(std::move(value));
}

void make_input_channels_last(Patch& patch, Tensor old) {
  const Tensor fresh = add_channels_last(patch, old);
  patch.set_input(old, fresh);
  const Order back = inverse(to_channels_last());
  const Tensor axes = patch.int32s(Numbers(back.begin(), back.end()));
  const Tensor inner = patch.add(
      Value{.name = old.value().name, .extras = old.value().extras, .stored_type = old.type()});
  patch.add(
      {.code = OpCode::TRANSPOSE, .operands = {fresh.id(), axes.id()}, .results = {inner.id()}});
  patch.replace(old, inner);

  std::map<ValueId, SizeNames>& size_names = patch.module()[patch.graph_id()].size_names;
  if (auto names = size_names.extract(old.id())) {
    names.mapped().resize(image_rank);
    for (const size_t axis : to_channels_last())
      size_names[fresh.id()].push_back(names.mapped()[axis]);
  }
}

Tensor add_output_channels_last(Patch& patch, Tensor old) {
  const Graph& graph = patch.module()[patch.graph_id()];
  const NodeId producer = old.value().producer;
  patch.move_to(
      {patch.module(), {patch.graph_id(), producer ? producer : graph.schedule().back()}});
  const Order order = to_channels_last();
  const Tensor axes = patch.int32s(Numbers(order.begin(), order.end()));
  const Tensor fresh = add_channels_last(patch, old);
  patch.add(
      {.code = OpCode::TRANSPOSE, .operands = {old.id(), axes.id()}, .results = {fresh.id()}});
  return fresh;
}

}  // namespace

bool make_channels_last(const rewrite::Pass& pass, Side side) {
  Module& module = pass.editor.module();
  if (pass.id.index() != 0 &&
      std::ranges::count(module.signatures, pass.id, &Signature::graph) == 0)
    return false;
  const std::vector<ValueId> ports = ports_of(pass.graph(), side);
  // A graph may list one tensor twice.
  std::map<ValueId, std::vector<size_t>> images;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (is_image_port(pass, pass.tensor(ports[index]))) images[ports[index]].push_back(index);
  }
  if (images.empty()) return false;

  Patch patch(pass.editor, pass.at(pass.graph().schedule().front()), Purpose::required);
  for (const auto& [old, indices] : images) {
    if (side == Side::inputs) {
      make_input_channels_last(patch, pass.tensor(old));
      continue;
    }
    const Tensor fresh = add_output_channels_last(patch, pass.tensor(old));
    for (const size_t index : indices) patch.set_output(index, fresh);
  }
  pass.editor.apply(patch);
  note_changed_ports(module, pass.id, side, ports, {.has_same_axes = false},
                     pass.editor.listener());
  return true;
}

}  // namespace shaper::layout
