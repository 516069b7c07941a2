#include "passes/rewrite/layout/channels_last.h"

#include "ir/tensor/quantization.h"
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
bool is_image_port(const Editor& editor, Tensor port) {
  const Module& module = editor.module();
  const GraphId graph = editor.graph_id();
  if (graph.index() != 0 && std::ranges::count(module.signatures, graph, &Signature::graph) == 0)
    return false;
  const auto refuse = [&](std::string_view reason) {
    fail_at<BadRequest>(locus_of(module, port.ref()), "cannot make {} NHWC: {}",
                        describe(module, port.ref()), reason);
  };
  if (!port.shape() && has_transpose_kernel(port.type())) refuse("its rank is not known");
  if (!port.shape() || port.shape()->size() != image_rank) return false;
  if (!editor.inference().is_entry(graph)) refuse("another subgraph calls this one");
  if (module[graph].schedule().empty()) refuse("its graph has no operator");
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

/// A tensor like `port` in NHWC, without a producer or facts yet.
Tensor add_channels_last(Editor& editor, Tensor port) {
  Module& module = editor.module();
  const Value& old = port.value();
  const std::string name =
      fmt::format("{}/nchw_{}", old.name, module[editor.graph_id()].values().size());
  Value value{.name = module.storage.keep(std::string_view(name)),
              .stored = stored_channels_last(module.storage, old.stored),
              .extras = old.extras,
              .stored_type = port.type()};
  if (const Quantization quantization(old); quantization.is_per_axis()) {
    if (quantization.axis() >= image_rank)
      fail_at(locus_of(module, port.ref()), "{} is quantised along an axis that it lacks",
              describe(module, port.ref()));
    value.extras =
        quantization.with_axis(module.storage, inverse(to_channels_last())[quantization.axis()]);
  }
  return editor.add_value(std::move(value));
}

void connect_by_transpose(Editor& editor, Tensor from, const Order& order, Tensor to) {
  const Tensor axes = editor.int32s(std::vector<int64_t>(order.begin(), order.end()));
  editor.add({.code = OpCode::TRANSPOSE, .operands = {from.id(), axes.id()}, .results = {to.id()}});
}

/// The old input stays, for its readers, as the result of a TRANSPOSE.
void make_input_channels_last(Editor& editor, Tensor old) {
  Graph& graph = editor.module()[editor.graph_id()];
  const Tensor fresh = add_channels_last(editor, old);
  graph[fresh.id()].fact = {
      .shape = permuted(*old.shape(), to_channels_last()), .type = old.type(), .visited = true};
  editor.begin({editor.graph_id(), graph.schedule().front()});
  editor.set_input(old, fresh);
  if (auto names = graph.size_names.extract(fresh.id())) {
    names.mapped().resize(image_rank);
    for (const size_t axis : to_channels_last())
      graph.size_names[fresh.id()].push_back(names.mapped()[axis]);
  }
  connect_by_transpose(editor, fresh, inverse(to_channels_last()), old);
}

}  // namespace

bool make_inputs_channels_last(Editor& editor) {
  std::vector<ValueId> images = editor.module()[editor.graph_id()].inputs();
  std::erase_if(images, [&](ValueId id) { return !is_image_port(editor, editor.tensor(id)); });
  for (const ValueId id : images) {
    // A graph may list one tensor twice.
    if (editor.tensor(id).value().is_input) make_input_channels_last(editor, editor.tensor(id));
  }
  return !images.empty();
}

bool make_outputs_channels_last(Editor& editor) {
  const Graph& graph = editor.module()[editor.graph_id()];
  std::map<ValueId, Tensor> successors;
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const Tensor old = editor.tensor(graph.outputs()[index]);
    if (!is_image_port(editor, old)) continue;
    if (!successors.contains(old.id())) {
      const NodeId producer = old.value().producer;
      editor.begin({editor.graph_id(), producer ? producer : graph.schedule().back()});
      successors[old.id()] = add_channels_last(editor, old);
      connect_by_transpose(editor, old, to_channels_last(), successors[old.id()]);
    }
    editor.set_output(index, successors[old.id()]);
  }
  return !successors.empty();
}

}  // namespace shaper::layout
