#include "passes/target/tables/common_limits.h"

#include <set>

#include "ir/operators/default_options.h"
#include "ir/tensor/quantization.h"

namespace shaper::limits {
namespace {

bool slices_by_position(Operator op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  return options.ellipsis_mask() == 0 && options.new_axis_mask() == 0 && !options.offset() &&
         size_of(op[Role::begin], 0) == static_cast<int64_t>(op[Role::input].rank());
}

bool has_gap_in_axes(Operator op) {
  std::vector<int64_t> axes = op[Role::axes].numbers().value_or(std::vector<int64_t>{});
  for (int64_t& axis : axes) {
    if (axis < 0) axis += static_cast<int64_t>(op[Role::input].rank());
  }
  return !axes.empty() && std::ranges::max(axes) - std::ranges::min(axes) >= std::ssize(axes);
}

/// Inference reads it as luci does.
bool copies_size_by_zero(Operator op) {
  const Tensor target = op[Role::target];
  const auto* option = op.options<schema::ReshapeOptions>().new_shape();
  const bool has_zero = target.rank() == 1 && target.type() == TensorType::INT32
                            ? target.is_plain_constant() &&
                                  std::ranges::count(target.integers().value_or(Dims{}), 0) > 0
                            : std::ranges::count(items(option), 0) > 0;
  return has_zero && std::ranges::count(when::dims(op.result()), 0) == 0;
}

}  // namespace

when::Test any_parameter(std::function<bool(Operator, Role)> test) {
  return [test = std::move(test)](Operator op) {
    using enum Role;
    constexpr std::array roles{axes,    axis,   begin,        block,      crops,    depth,
                               end,     k,      size,         multiples,  paddings, sizes,
                               strides, target, output_shape, permutation};
    return std::ranges::any_of(roles, [&](Role role) { return op[role] && test(op, role); });
  };
}

when::Test any_tensor(std::function<bool(Tensor)> test) {
  return [test = std::move(test)](Operator op) {
    const auto passes = [&](ValueId id) { return id && test({op.module(), {op.ref().graph, id}}); };
    return std::ranges::any_of(op.node().operands, passes) ||
           std::ranges::any_of(op.node().results, passes);
  };
}

when::Test negative(Role role) {
  return [role](Operator op) {
    const auto numbers = op[role].numbers();
    return numbers && std::ranges::any_of(*numbers, [](int64_t number) { return number < 0; });
  };
}

when::Test has_activation() {
  return [](Operator op) { return op.activation() != Activation::NONE; };
}

when::Test hybrid() {
  return [](Operator op) { return data_of(op).is_float() && !op.operand(1).is_float(); };
}

bool is_blockwise(Tensor tensor) {
  return tensor.is_quantized() && Quantization(tensor.value()).details().type() ==
                                      &table_type<schema::BlockwiseQuantization>();
}

bool has_several_scales(Operator op) { return !Quantization(op.operand(1).value()).is_uniform(); }

bool is_symmetric(Tensor tensor) {
  return std::ranges::all_of(Quantization(tensor.value()).zero_points(),
                             [](int64_t zero) { return zero == 0; });
}

bool has_zero_point(Operator op) { return !is_symmetric(op.result()); }

bool is_grouped(Operator op) { return size_of(op[Role::input], 3) != size_of(op[Role::filter], 3); }

bool is_square_or_cube(Tensor exponent) {
  const float number = exponent.single_float().value_or(0);
  return number == 2 || number == 3;
}

when::Test rescales() {
  return [](Operator op) {
    const Tensor first = op.result();
    const auto differs = [&](ValueId id) {
      const Tensor other(op.module(), {op.ref().graph, id});
      // A TRANSPOSE takes its scales along to another axis.
      if (op.is(OpCode::TRANSPOSE) && Quantization(first.value()).is_per_axis()) {
        const Quantization a(first.value());
        const Quantization b(other.value());
        if (std::ranges::equal(a.scales(), b.scales()) && a.zero_points() == b.zero_points())
          return false;
      }
      return other.is_quantized() && other.type() == first.type() && !same_encoding(other, first);
    };
    return std::ranges::any_of(op.node().operands, differs) ||
           std::ranges::any_of(op.node().results, differs);
  };
}

Dim size_of(Tensor tensor, int64_t axis) {
  const Dims& dims = when::dims(tensor);
  const auto place = static_cast<size_t>(axis < 0 ? axis + std::ssize(dims) : axis);
  return place < dims.size() ? dims[place] : Dim::unknown();
}

std::vector<Kernels> joined(std::initializer_list<std::vector<Kernels>> groups) {
  std::vector<Kernels> rows;
  for (const auto& group : groups) rows.insert(rows.end(), group.begin(), group.end());
  return rows;
}

std::function<bool(const Subgraph&)> any_idle_tensor(std::function<bool(Tensor)> test) {
  return [test = std::move(test)](const Subgraph& subgraph) {
    const Graph& graph = subgraph.module[subgraph.id];
    return std::ranges::any_of(graph.value_ids(), [&](ValueId id) {
      return !graph[id].producer && graph[id].uses.empty() &&
             test(Tensor(subgraph.module, {subgraph.id, id}));
    });
  };
}

SubgraphLimit one_signature() {
  return {[](const Subgraph& graph) {
            return graph.id.index() != 0 && graph.calls.is_exposed(graph.id);
          },
          "runs no signature but that of the first subgraph", "keep one with --keep_signatures"};
}

SubgraphLimit called_subgraphs() {
  return {[](const Subgraph& graph) {
            return !graph.calls.is_exposed(graph.id) && !graph.calls.is_called(graph.id);
          },
          "may fail to load a subgraph that nothing calls", "add -O1, which removes it"};
}

SubgraphLimit one_flatbuffer() {
  return {[](const Subgraph& graph) {
            if (graph.id.index() != 0) return false;
            uint64_t size = 0;
            for (const Buffer& buffer : graph.module.buffers) size += buffer.data.size();
            return size >= FLATBUFFERS_MAX_BUFFER_SIZE;
          },
          "reads 2 GiB of weights at most", "add --quantize, or split the model"};
}

Limit constant_parameters() {
  return {any_parameter([](Operator op, Role role) { return when::computed(role)(op); }),
          "needs constant sizes, axes and paddings",
          "fix the inputs' sizes with --input_shapes, and add -O1"};
}

Limit int32_parameters() {
  return {
      any_parameter([](Operator op, Role role) { return op[role].type() != TensorType::INT32; }),
      "needs INT32 sizes, axes and paddings"};
}

Limit static_shapes() {
  return {any_tensor([](Tensor tensor) {
            return tensor.type() != TensorType::RESOURCE && !is_static(tensor.value().fact.shape);
          }),
          "needs static shapes",
          "fix the inputs' sizes with --input_shapes, or ask --explain what else they depend on"};
}

bool has_stray_scale_axis(Tensor tensor) {
  const Quantization quantization(tensor.value());
  return tensor.rank() > 0 && !quantization.scales().empty() && !quantization.details() &&
         quantization.axis() >= tensor.rank();
}

Limit existing_scale_axis() {
  return {any_tensor(has_stray_scale_axis), "loads no `quantized_dimension` beyond a tensor's rank",
          "convert the model again with a newer converter"};
}

Limit dense_tensors() {
  return {any_tensor([](Tensor tensor) { return tensor.value().traits.sparse; }),
          "needs dense tensors"};
}

Limit inline_weights() {
  return {[](Operator op) {
            return any_operand(op, [&](Tensor operand) {
              return op.module().buffers[operand.value().buffer.index()].out_of_line;
            });
          },
          "reads no weights from behind the flatbuffer"};
}

Limit plain_weights() {
  return {any_tensor([](Tensor tensor) {
            return tensor.value().traits.external || tensor.value().traits.compressed;
          }),
          "reads no weights from another file, or in Circle's compression",
          "convert the model with plain weights inside it"};
}

Limit stated_options() {
  return {[](Operator op) { return !op.node().options && takes_default_options(op.code()); },
          "crashes on an operator without its table of options"};
}

Limit true_depth_multiplier() {
  return {[](Operator op) {
            const int64_t stated = op.options<schema::DepthwiseConv2DOptions>().depth_multiplier();
            const Dim made = size_of(op[Role::input], 3) * stated;
            const Dim filters = size_of(op[Role::filter], 3);
            return made.is_number() && filters.is_number() && made != filters;
          },
          "needs the depth_multiplier that the filter has"};
}

Limit clamp_only() {
  return {[](Operator op) { return op.activation() >= Activation::TANH; },
          "fuses no activation but a RELU"};
}

Limit unread_outputs() {
  return {[](Operator op) {
            const Graph& graph = op.module()[op.ref().graph];
            return op.ref().graph.index() == 0 &&
                   std::ranges::any_of(op.node().results, [&](ValueId id) {
                     return id && graph[id].is_output() && !graph[id].uses.empty();
                   });
          },
          "overwrites an output that another operator reads"};
}

// Of the constants that its calls and its kernels share in a subgraph, onert copies only the first,
// and gives that copy to one of the two in place of each.
bool is_shared_with_kernel(Operator call, Tensor operand) {
  const Graph& graph = call.module()[call.ref().graph];
  const auto is_kernel = [&](NodeId node) { return node && graph[node].callees().empty(); };
  const auto has_kernel_reader = [&](Tensor each) {
    return std::ranges::any_of(each.value().uses, is_kernel, &Use::node);
  };
  if (!operand.is_plain_constant())
    return is_kernel(operand.value().producer) && has_kernel_reader(operand);
  const auto shares_another = [&](NodeId node) {
    const Operator other(call.module(), {call.ref().graph, node});
    return !other.node().erased && any_operand(other, [&](Tensor each) {
      return each != operand && each.is_plain_constant() && has_kernel_reader(each);
    });
  };
  return has_kernel_reader(operand) && std::ranges::any_of(graph.callers(), shares_another);
}

Limit own_call_operands() {
  return {[](Operator op) {
            return any_operand(op, [&](Tensor each) { return is_shared_with_kernel(op, each); });
          },
          "overwrites or mixes up operands that other operators read"};
}

std::vector<size_t> overtaken_outputs(Operator loop) {
  const Graph& body = loop.module()[loop.node().callees().back()];
  std::set<ValueId> overwritten;
  std::vector<size_t> found;
  for (size_t i = 0; i < std::min(body.inputs().size(), body.outputs().size()); ++i) {
    if (overwritten.contains(body.outputs()[i])) found.push_back(i);
    if (body.outputs()[i] != body.inputs()[i]) overwritten.insert(body.inputs()[i]);
  }
  return found;
}

Limit no_overtaken_outputs() {
  return {[](Operator op) { return !overtaken_outputs(op).empty(); },
          "overwrites an input of the body before it hands that on in a later place"};
}

Limit symmetric_negation() {
  return {when::either(rescales(), has_zero_point), "needs one scale, and a zero point of 0"};
}

Limit fractional_multipliers() {
  const auto is_hit = [](Operator op) {
    using enum OpCode;
    const auto scale_of = [](Tensor x) {
      return x.is_quantized() && Quantization(x.value()).is_per_tensor()
                 ? std::optional<double>(Quantization(x.value()).scales()[0])
                 : std::nullopt;
    };
    const bool is_sum = op.is(ADD) || op.is(SUB);
    const bool compares = op.is(EQUAL) || op.is(NOT_EQUAL) || op.is(LESS) || op.is(LESS_EQUAL) ||
                          op.is(GREATER) || op.is(GREATER_EQUAL);
    if (!is_sum && !compares && !op.is(SQUARED_DIFFERENCE)) return false;
    const auto left = scale_of(op.operand(0));
    const auto right = scale_of(op.operand(1));
    if (!left || !right) return false;
    if (std::min(*left, *right) <= 0) return true;
    const double larger = std::max(*left, *right);
    if (compares) return larger >= 1;
    const auto result = scale_of(op.result());
    const double headroom = op.result().type() == TensorType::INT16 ? 0x1p15 : 0x1p20;
    return is_sum && result && 2 * larger >= headroom * *result;
  };
  return wrong(
      {is_hit,
       "aborts or goes wrong where it must rescale by a factor that is not between 0 and 1"});
}

Limit one_scale_for_int16() {
  return {[](Operator op) {
            return op[Role::input].type() == TensorType::INT16 && has_several_scales(op);
          },
          "with CMSIS-NN takes one scale only for the weights of INT16 data"};
}

Limit one_scale() { return {rescales(), "needs one scale for all tensors"}; }

Limit literal_zeros() {
  return {copies_size_by_zero, "does not read a 0 in a shape as the old size"};
}

Limit neighbouring_axes() { return {has_gap_in_axes, "reverses neighbouring axes only"}; }

Limit no_activation() { return {has_activation(), "applies no fused activation"}; }

Limit needs_bias() { return {when::unless(when::given(Role::bias)), "needs a bias"}; }

Limit bias_slot() {
  return {[](Operator op) { return op.node().operands.size() <= op.slot(Role::bias); },
          "needs a bias, or one that is marked as omitted"};
}

Limit positive_permutation() {
  return {negative(Role::permutation), "takes no negative axis in a permutation"};
}

Limit plain_strided_slice() {
  return {when::unless(slices_by_position),
          "needs one range for each axis, without ellipsis_mask, new_axis_mask or offset"};
}

Limit plain_weights_format() {
  return {when::option("weights_format"), "takes no shuffled weights"};
}

Limit no_blocks() {
  return {[](Operator op) { return is_blockwise(op.operand(1)); }, "misreads blockwise weights"};
}

Limit no_quant_spec() {
  return {[](Operator op) {
            return op.is(OpCode::FULLY_CONNECTED) &&
                   !items(op.options<schema::FullyConnectedOptions>().quant_spec()).empty();
          },
          "ignores the `quant_spec`, which says how to round the input",
          "quantise the model with a recipe that needs no `quant_spec`"};
}

Limit plain_lstm() {
  return {[](Operator op) {
            using enum Role;
            return !op[input_to_input] || op[cell_to_forget] || op[projection] || op[forget_norm];
          },
          "needs all four gates, without peepholes, projection or layer normalisation"};
}

Limit all_lstm_operands() {
  return {[](Operator op) { return op.node().operands.size() != 24; }, "needs 24 operands"};
}

Limit float_weights() { return {hybrid(), "needs FLOAT32 weights for FLOAT32 data"}; }

Limit one_type() {
  return {[](Operator op) { return data_of(op).type() != op.result().type(); },
          "needs a result of the input's type"};
}

Limit one_input_scale() {
  return {[](Operator op) { return !Quantization(op.operand(0).value()).is_uniform(); },
          "takes one scale only"};
}

Limit unit_beta() {
  return {[](Operator op) { return op.options<schema::SoftmaxOptions>().beta() != 1; },
          "needs a beta of 1"};
}

Limit no_batch_dims() { return {when::option("batch_dims"), "ignores batch_dims"}; }

}  // namespace shaper::limits
