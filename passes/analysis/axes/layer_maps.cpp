// The axis maps of convolutions, pools, matrix products, normalisations and recurrent layers.

#include "passes/analysis/axes/mapper.h"

namespace shaper::axes {
namespace {

using enum OpCode;
using Kind = Factor::Kind;

/// The options of a window along one axis.
struct WindowOptions {
  std::string_view stride;
  std::string_view dilation;
  std::string_view taps;  ///< Only pools have it.
  char from;
  char to;
  char filter;
};

constexpr std::array window_axes{
    WindowOptions{"stride_d", "dilation_d_factor", "", 'd', 'z', 'k'},
    WindowOptions{"stride_h", "dilation_h_factor", "filter_height", 'h', 'y', 'i'},
    WindowOptions{"stride_w", "dilation_w_factor", "filter_width", 'w', 'x', 'j'},
};

/// For an equation with the letters of `window_axes`.
bool map_windows(Mapper& m, std::string_view equation, Link::Kind kind = Link::Kind::window) {
  if (!m.einsum(equation)) return false;
  m.mark("kij", Kind::fixed);
  const Record options = m.op.node().options;
  const auto padding = static_cast<schema::Padding>(options.scalar("padding"));
  m.map.links.reserve(window_axes.size());
  size_t axis = 1;
  for (const WindowOptions& along : window_axes) {
    if (!m[along.from]) continue;
    Link& link = m.link(kind, axis, {m[along.from]}, {m[along.to]});
    link.window = {.padding = padding,
                   .stride = options.scalar(along.stride, 1),
                   .dilation = options.scalar(along.dilation, 1)};
    link.taps = m[along.filter] ? m.map[m[along.filter]].size : options.scalar(along.taps);
    if (!m[along.filter])
      m.map.holders.push_back({.kind = Holder::Kind::taps, .option = along.taps, .axes = {axis}});
    ++axis;
  }
  return true;
}

bool map_convolution(Mapper& m) {
  if (m.dims(Role::input).back() == m.dims(Role::filter).back())
    return map_windows(m, "nhwc,oijc,o->nyxo");
  if (!map_windows(m, "nhwc,oijg,o->nyxo")) return false;
  m.mark("cgo", Kind::fixed);
  return true;
}

bool map_depthwise_convolution(Mapper& m) {
  const bool multiplies = m.dims(Role::input).back() != m.dims(Role::filter).back();
  if (!map_windows(m, multiplies ? "nhwc,uijo,o->nyxo" : "nhwc,uijc,c->nyxc")) return false;
  m.mark(multiplies ? "uco" : "u", Kind::fixed);
  return true;
}

bool map_transposed_convolution(Mapper& m, std::string_view equation) {
  m.hold(Holder::Kind::sizes, Role::output_shape, m.result_dims().size());
  return map_windows(m, equation, Link::Kind::spread);
}

bool map_resampling(Mapper& m) {
  if (!m.einsum("nhwc->nyxc")) return false;
  m.link(Link::Kind::resample, 1, {m['h']}, {m['y']});
  m.link(Link::Kind::resample, 2, {m['w']}, {m['x']});
  m.hold(Holder::Kind::sizes, Role::size, 2, 1);
  return true;
}

bool map_dense_product(Mapper& m) {
  if (m.op.options<schema::FullyConnectedOptions>().keep_num_dims()) return m.einsum("*k,ok,o->*o");
  if (m.map.results.size() != 1) return false;
  const auto [input, rows] =
      regroup(m, m.dims(Role::input), {m.result_dims()[0], m.dims(Role::weights)[1]});
  const Axis units{m.factor(m.result_dims()[1], Kind::free)};
  for (const FactorId factor : rows[1]) {
    if (m.map[factor].kind == Kind::free) m.mark(Axis{factor}, Kind::contracted);
  }
  m.operand(Role::input) = input;
  m.operand(Role::weights) = {units, rows[1]};
  if (m.op[Role::bias] && m.dims(Role::bias).size() == 1) m.operand(Role::bias) = {units};
  m.result() = {rows[0], units};
  return true;
}

/// Shuffled weights are not in the order of their shape.
bool map_fully_connected(Mapper& m) {
  if (!map_dense_product(m)) return false;
  if (m.op.node().options.scalar("weights_format") != 0) {
    for (const Axis& axis : m.operand(Role::weights)) m.mark(axis, Kind::fixed);
  }
  return true;
}

bool map_instance_norm(Mapper& m) {
  return m.dims(Role::input).size() == 3 ? m.einsum("ncw->ncw", "cw", Kind::coupled)
                                         : m.einsum("nhwc->nhwc", "hwc", Kind::coupled);
}

/// The batch is free, also in the state, and time runs on. The weights fix all else.
bool map_recurrent(Mapper& m, bool has_time, bool is_time_major) {
  const Dims& input = m.dims(Role::input);
  const size_t leading = has_time ? 2 : 1;
  if (input.size() != leading + 1) return false;
  const Axes outer = m.fresh(part(input, 0, leading));
  const Axis& batch = outer[is_time_major ? 1 : 0];
  if (has_time) m.mark(outer[is_time_major ? 0 : 1], Kind::coupled);
  const auto lead_with = [&](const Axes& axes, Tensor tensor) {
    return axes + m.fresh(part(*tensor.shape(), axes.size()), Kind::fixed);
  };
  for (size_t slot = 0; slot < m.map.operands.size(); ++slot) {
    const Tensor operand = m.op.operand(slot);
    if (!operand) continue;
    if (slot == m.op.slot(Role::input) || slot == m.op.slot(Role::aux_input)) {
      m.map.operands[slot] = lead_with(outer, operand);
    } else if (operand.value().is_variable()) {
      if (operand.shape()->size() != 2 || operand.shape()->front() != m.map[batch[0]].size)
        return false;
      m.map.operands[slot] = lead_with({batch}, operand);
    }
  }
  for (size_t index = 0; index < m.map.results.size(); ++index)
    m.result(index) = lead_with(outer, m.op.result(index));
  return std::ranges::any_of(m.op.operands(), [](Tensor t) { return t.value().is_variable(); });
}

bool map_batch_matmul(Mapper& m) {
  const auto& options = m.op.options<schema::BatchMatMulOptions>();
  map_matrix_product(m, options.adjoint_lhs(), options.adjoint_rhs());
  return true;
}

/// The tables have a row for each position, and for whatever else they are not broadcast along.
bool map_rotation(Mapper& m) {
  if (!m.einsum("*c->*c", "c", Kind::fixed)) return false;
  for (const Role table : {Role::sin_table, Role::cos_table}) {
    const Dims& sizes = m.dims(table);
    if (sizes.size() > m.result().size()) return false;
    m.operand(table) = m.broadcast_to(m.result(), sizes);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Axis& shared = m.operand(table)[axis];
      if (!shared.empty() && m.map[shared[0]].size != sizes[axis]) return false;
    }
  }
  return true;
}

bool map_gru(Mapper& m) {
  const bool keeps_steps = m.op.options<schema::GRUOptions>().return_sequences();
  if (!m.einsum(keeps_steps ? "tbd,_,_,_,_,bu->tbu" : "tbd,_,_,_,_,bu->lbu", "dul", Kind::fixed))
    return false;
  if (keeps_steps) m.mark("t", Kind::coupled);
  return true;
}

}  // namespace

void map_matrix_product(Mapper& m, bool transposes_left, bool transposes_right) {
  const Dims left = *m.op.operand(0).shape();
  const Dims right = *m.op.operand(1).shape();
  m.result() = m.fresh(m.result_dims());
  const size_t outer = m.result().size() - 2;
  const Axes batches = part(m.result(), 0, outer);
  const Axis& rows = m.result()[outer];
  const Axis& columns = m.result()[outer + 1];
  const Axis depth{m.factor(left[left.size() - (transposes_left ? 2 : 1)], Kind::contracted)};
  m.map.operands[0] = m.broadcast_to(batches, part(left, 0, left.size() - 2)) +
                      (transposes_left ? Axes{depth, rows} : Axes{rows, depth});
  m.map.operands[1] = m.broadcast_to(batches, part(right, 0, right.size() - 2)) +
                      (transposes_right ? Axes{columns, depth} : Axes{depth, columns});
  m.map.stretches = true;
}

bool describe_layer(Mapper& m) {
  const Family family = info(m.op.code()).family;
  if (family == Family::Pool) return map_windows(m, "nhwc->nyxc");
  if (family == Family::Resize) return map_resampling(m);
  const Record options = m.op.node().options;
  switch (m.op.code()) {
    case CONV_2D: return map_convolution(m);
    case DEPTHWISE_CONV_2D: return map_depthwise_convolution(m);
    case CONV_3D: return map_windows(m, "ndhwc,kijco,o->nzyxo");
    case TRANSPOSE_CONV: return map_transposed_convolution(m, "_,oijc,nhwc,o->nyxo");
    case CONV_3D_TRANSPOSE: return map_transposed_convolution(m, "_,kijoc,ndhwc,o->nzyxo");
    case FULLY_CONNECTED: return map_fully_connected(m);
    case BATCH_MATMUL: return map_batch_matmul(m);
    case SOFTMAX:
    case LOG_SOFTMAX:
    case L2_NORMALIZATION:
    case LOCAL_RESPONSE_NORMALIZATION:
    case RMS_NORM: return m.einsum("*c->*c", "c", Kind::coupled);
    case ROPE: return map_rotation(m);
    case GRU: return map_gru(m);
    case BCQ_FULLY_CONNECTED: return m.einsum("hn->on", "ho", Kind::fixed);
    case INSTANCE_NORM: return map_instance_norm(m);
    case TOPK_V2: return m.einsum("*c->*k,*k", "k", Kind::fixed);
    case RFFT2D: return m.einsum("*hw->*yx", "hwyx", Kind::fixed);
    case LSTM:
    case RNN:
    case SVDF: return map_recurrent(m, false, false);
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
    case UNIDIRECTIONAL_SEQUENCE_RNN:
    case BIDIRECTIONAL_SEQUENCE_RNN:
      return map_recurrent(m, true, options.scalar("time_major") != 0);
    case BIDIRECTIONAL_SEQUENCE_LSTM:
      return map_recurrent(m, true, options.scalar("time_major", 1) != 0);
    default: return describe_indexing(m);
  }
}

}  // namespace shaper::axes
