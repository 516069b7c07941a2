// The axis maps of the custom operators that have shape rules.

#include "passes/analysis/axes/mapper.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rules/custom.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {
namespace {

using Kind = Factor::Kind;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool has_signature_in(std::span<const CustomOperator> table, std::string_view name, Operator op) {
  const auto found = std::ranges::find(table, name, &CustomOperator::name);
  return found != table.end() && found->operands == op.node().operands.size() &&
         found->results == op.node().results.size() &&
         std::ranges::all_of(op.operands(), [](Tensor given) { return static_cast<bool>(given); });
}

/// MediaPipe's options are a C struct: the padding (1 is SAME), then the strides and the window's
/// sizes, each along the width first.
int32_t raw_field(Operator op, size_t index) {
  const Bytes options = op.node().custom_options;
  return options.size() < (index + 1) * sizeof(int32_t)
             ? 0
             : load<int32_t>(&options[index * sizeof(int32_t)]);
}

bool map_mediapipe_transposed_convolution(Mapper& m) {
  if (raw_field(m.op, 2) < 1 || !m.einsum("nhwc,oijc,o->nyxo", "ij", Kind::fixed)) return false;
  m.link(Link::Kind::spread, 1, {m['h']}, {m['y']}).window.stride = raw_field(m.op, 2);
  m.link(Link::Kind::spread, 2, {m['w']}, {m['x']}).window.stride = raw_field(m.op, 1);
  return true;
}

bool map_mediapipe_pool(Mapper& m) {
  if (raw_field(m.op, 4) < 1 || !m.einsum("nhwc->nyxc,nyxc", "hwyx", Kind::fixed)) return false;
  const auto padding = raw_field(m.op, 0) == 1 ? schema::Padding::SAME : schema::Padding::VALID;
  for (const size_t axis : {1U, 2U})
    m.slide(axis, {padding, raw_field(m.op, 3 - axis)}, raw_field(m.op, 5 - axis));
  return true;
}

/// LiteRT's kernel takes integer positions in one sample's result, which count its channels too.
bool map_unpooling(Mapper& m) {
  if (m.op.operand(1).type() == TensorType::INT32)
    return m.einsum("nhwc,nhwc->nyxc", "hwcyx", Kind::fixed);
  if (raw_field(m.op, 4) < 1 || !m.einsum("nhwc,nhwc->nyxc")) return false;
  m.link(Link::Kind::spread, 1, {m['h']}, {m['y']}).window.stride = raw_field(m.op, 4);
  m.link(Link::Kind::spread, 2, {m['w']}, {m['x']}).window.stride = raw_field(m.op, 3);
  return true;
}

bool map_gated_delta(Mapper& m) {
  if (!m.einsum("bgtd,bgtd,bhtv,bht,bht,bhdv->bhtv,bhdv", "ghdv", Kind::fixed)) return false;
  m.mark("t", Kind::coupled);
  return true;
}

bool map_attention(Mapper& m) {
  const bool shares_keys = m.op.operand(0).shape()->front() != m.op.operand(1).shape()->front();
  if (!m.einsum(shares_keys ? "bthd,uegd,uegv->bthv" : "bthd,begd,begv->bthv", "uhgdv",
                Kind::fixed))
    return false;
  const Axes scores{{m['b']}, {m['h']}, {m['t']}, {m['e']}};
  m.map.operands[3] = m.broadcast_to(scores, *m.op.operand(3).shape());
  return true;
}

bool map_spectrogram(Mapper& m) {
  const CustomOptions options(m.op.node());
  const auto taps = options.integer("window_size");
  const auto stride = options.integer("stride");
  if (!taps || !stride || !m.einsum("sc->cfb", "b", Kind::fixed)) return false;
  Link& link = m.link(Link::Kind::window, 0, {m['s']}, {m['f']});
  link.window.stride = *stride;
  link.taps = *taps;
  return true;
}

bool describe_runtime_operator(Mapper& m, std::string_view name) {
  if (name == "Convolution2DTransposeBias") return map_mediapipe_transposed_convolution(m);
  if (name == "MaxPoolingWithArgmax2D") return map_mediapipe_pool(m);
  if (name == "MaxUnpooling2D") return map_unpooling(m);
  if (name == "AudioSpectrogram") return map_spectrogram(m);
  if (name == "Mfcc") return m.einsum("cfb->cfk", "bk", Kind::fixed);
  if (name == "BCQUnembedding") return m.einsum("hn->un", "hu", Kind::fixed);
  if (name == "Irfft2d") return m.einsum("*hw->*yx", "hwyx", Kind::fixed);
  if (name == "Table") return m.einsum("*->*");
  if (name == "NumericVerify")
    return same_shape(m.op.operand(0), m.op.operand(1)) && m.einsum("*,*->*");
  if (name == "gated_delta_update") return map_gated_delta(m);
  if (name == "aeq.hadamard_rotation") return m.einsum("*c->*c", "c", Kind::fixed);
  if (name == "DenseImageWarp") {
    if (!m.einsum("nhwc,nhwv->nhwc", "v", Kind::fixed)) return false;
    m.mark("hw", Kind::coupled);
    return true;
  }
  if (name == "UNIDIRECTIONAL_SEQUENCE_GRU") {
    if (!m.einsum("tbd,bu->tbu,bu", "du", Kind::fixed)) return false;
    m.mark("t", Kind::coupled);
    return true;
  }
  if (name == "odml.scaled_dot_product_attention")
    return m.op.operand(0).shape()->size() == 4 && map_attention(m);
  if (name == "odml.update_kv_cache") return m.einsum("t,bthd,bthd->", "bhd", Kind::fixed);
  if (name == "odml.update_external_kv_cache") {
    if (!m.einsum("aegc,aegc,t,bthd,bthd->aegc,aegc", "agcbhd", Kind::fixed)) return false;
    m.mark("e", Kind::coupled);
    return true;
  }
  return false;
}

/// `sizes` names the attribute that holds the window's.
bool map_tensorflow_windows(Mapper& m, std::string_view sizes, Kind channels) {
  const CustomOptions options(m.op.node());
  const auto taps = options.integers(sizes);
  const auto strides = options.integers("strides");
  auto rates = options.integers("rates");
  const size_t rank = m.result_dims().size();
  if (rates.empty()) rates.assign(rank, 1);
  const std::string padding = options.text("padding");
  if (rank < 4 || m.op.operand(0).shape()->size() != rank || taps.size() != rank ||
      strides.size() != rank || rates.size() != rank || (padding != "SAME" && padding != "VALID") ||
      options.text("data_format").starts_with("NC"))
    return false;
  m.pass_through([&](size_t axis) {
    return axis == 0 ? !options.flag("include_batch_in_index")
                     : axis + 1 == rank && channels == Kind::free;
  });
  for (size_t axis = 1; axis + 1 < rank; ++axis) {
    m.slide(axis,
            {padding == "SAME" ? schema::Padding::SAME : schema::Padding::VALID, strides[axis],
             rates[axis]},
            taps[axis]);
  }
  std::ranges::fill(m.map.results, Axes(m.result()));
  return true;
}

/// The axes that the last operand lists.
std::optional<shapes::AxisSet> axes_in_last_operand(Mapper& m) {
  const auto numbers = m.op.operands().back().numbers();
  const auto rank = std::ssize(*m.op.operand(0).shape());
  if (!numbers ||
      std::ranges::any_of(*numbers, [&](int64_t axis) { return axis < -rank || axis >= rank; }))
    return std::nullopt;
  return shapes::axes_of(*numbers, static_cast<size_t>(rank));
}

bool map_tensorflow_reduction(Mapper& m) {
  const auto reduced = axes_in_last_operand(m);
  if (reduced) map_reduced_axes(m, *reduced);
  return reduced.has_value();
}

bool map_roll(Mapper& m) {
  const auto rolled = axes_in_last_operand(m);
  if (rolled) m.pass_through([&](size_t axis) { return !(*rolled)[axis]; });
  return rolled.has_value();
}

bool describe_tensorflow_operator(Mapper& m, std::string_view name) {
  if (is_among(name, {"Acos", "Asin", "Atan", "Erf", "Erfc", "Expm1", "IsFinite", "IsNan", "Log1p",
                      "Selu", "Sign", "Softplus", "Tan"}))
    return m.einsum("*->*");
  if (name == "atan2") return same_shape(m.op.operand(0), m.op.operand(1)) && m.einsum("*,*->*");
  if (is_among(name, {"AddV2", "Mul", "RealDiv", "Sub"})) return map_elementwise(m);
  if (is_among(name, {"All", "Any"})) return map_tensorflow_reduction(m);
  if (is_among(name, {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "MatMul"})) {
    const CustomOptions options(m.op.node());
    map_matrix_product(m, options.flag("adj_x") || options.flag("transpose_a"),
                       options.flag("adj_y") || options.flag("transpose_b"));
    m.map.stretches = is_among(name, {"BatchMatMulV2", "BatchMatMulV3"});
    return true;
  }
  if (is_among(name, {"AveragePool3D", "AvgPool3D", "MaxPool3D"}))
    return map_tensorflow_windows(m, "ksize", Kind::free);
  // Its indices count the channels.
  if (name == "MaxPoolWithArgmax") return map_tensorflow_windows(m, "ksize", Kind::fixed);
  if (name == "ExtractImagePatches") return map_tensorflow_windows(m, "ksizes", Kind::fixed);
  if (name == "MatrixBandPart") return m.einsum("*ij->*ij", "ij", Kind::coupled);
  return name == "Roll" && map_roll(m);
}

}  // namespace

bool describe_custom(Mapper& m) {
  const Node& node = m.op.node();
  if (has_signature_in(runtime_operators(), node.custom_name, m.op))
    return describe_runtime_operator(m, node.custom_name);
  return has_signature_in(tensorflow_operators(), tensorflow_name(node), m.op) &&
         describe_tensorflow_operator(m, tensorflow_name(node));
}

}  // namespace shaper::axes
