#include "passes/memory/layer.h"

#include <algorithm>

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/same_padding.h"

namespace shaper {
namespace {

using axes::Factor;
using axes::Holder;
using axes::Link;

/// Above this, runtimes disagree on SLICE.
constexpr size_t highest_sliced_rank = 4;

bool can_cut(const Editor& editor, Tensor tensor) {
  const size_t rank = tensor.shape()->size();
  const Target runtime = editor.target().runtime();
  return rank <= highest_sliced_rank && byte_width(tensor.type()) > 0 &&
         element_count(tensor.shape()) != 0 && tensor.is_uniformly_encoded() &&
         !tensor.value().traits.sparse &&
         (!runtime.is_named() || (runtime.has(OpCode::SLICE, tensor.type(), rank) &&
                                  runtime.has(OpCode::CONCATENATION, tensor.type(), rank)));
}

/// Such a kernel quantises its input by the range of what it is given.
bool is_hybrid(Operator op) {
  return op.result().is_float() && !op.is(OpCode::DEQUANTIZE) &&
         std::ranges::any_of(op.operands(), &Tensor::is_quantized);
}

/// The writer of strips renews the target of a view, and paddings.
bool holds_no_rows(Operator op, const axes::AxisMap& map) {
  return op.has(Trait::view) || std::ranges::all_of(map.holders, &Holder::suits_any_size);
}

/// Fills in how the layer gets from the rows of its input to those of its result.
bool follow_link(Layer& layer, const Link& link) {
  if (link.kind == Link::Kind::pad) {
    layer.kind = Layer::Kind::padding;
    layer.before = link.start.offset();
    return info(layer.op.code()).family == Family::Pad && !layer.op.is(OpCode::MIRROR_PAD) &&
           layer.op[Role::paddings].numbers();
  }
  if (link.kind != Link::Kind::window ||
      !std::holds_alternative<schema::Padding>(link.window.padding))
    return false;
  layer.stride = link.window.stride.offset();
  layer.extent = window_span(link).offset();
  layer.kind = pads_as_same(link) ? Layer::Kind::same_window : Layer::Kind::valid_window;
  if (pads_as_same(link)) layer.before = same_padding(link, layer.rows_in).offset() / 2;
  return true;
}

}  // namespace

Layer::Strip Layer::strip_for(Rows needed) const {
  const Rows covered{needed.begin * stride - before, (needed.end - 1) * stride + extent - before};
  if (kind == Kind::padding) {
    const int64_t begin = std::clamp<int64_t>(covered.begin, 0, rows_in - 1);
    const int64_t end = std::clamp(covered.end, begin + 1, rows_in);
    return {{begin, end},
            {std::min(needed.begin, begin + before), std::max(needed.end, end + before)}};
  }
  if (kind != Kind::same_window) return {covered, needed};
  // Dropping whole strides at either end leaves SAME's padding as it was.
  const int64_t dropped_first =
      std::min(std::max<int64_t>(covered.begin, 0) / stride, needed.begin);
  const int64_t dropped_last =
      std::min(std::max<int64_t>(rows_in - covered.end, 0) / stride, rows_out - needed.end);
  return {{dropped_first * stride, rows_in - dropped_last * stride},
          {dropped_first, rows_out - dropped_last}};
}

std::optional<Layer> layer_along(const Editor& editor, Operator op, size_t axis) {
  const Tensor result = op.result();
  if (op.node().results.size() != 1 || !result || axis >= result.shape()->size() ||
      !editor.effects().is_pure(op.ref()) || op.is(OpCode::CUSTOM) || op.has(Trait::stablehlo) ||
      is_hybrid(op) || !can_cut(editor, result))
    return std::nullopt;
  const axes::AxisMap map = axes::axis_map(op);
  if (map.results[0][axis].size() != 1 || !holds_no_rows(op, map)) return std::nullopt;

  axes::FactorId factor = map.results[0][axis][0];
  Layer layer{.op = op,
              .axis = axis,
              .rows_in = map[factor].size.offset(),
              .rows_out = map[factor].size.offset()};
  if (map[factor].kind != Factor::Kind::free) {
    const auto link = std::ranges::find(map.links, map.results[0][axis], &Link::to);
    if (link == map.links.end() || link->from.size() != 1) return std::nullopt;
    factor = link->from[0];
    layer.rows_in = map[factor].size.offset();
    if (!follow_link(layer, *link)) return std::nullopt;
  }
  for (size_t slot = 0; slot < map.operands.size(); ++slot) {
    const auto place = axes::find_factor(map, map.operands[slot], factor);
    // Optimised integer kernels prepare their weights once, and so need them constant.
    const bool is_prepared =
        slot > 0 && op.result().is_quantized() && op.slot(Role::bias) != SIZE_MAX;
    if (place && (map.operands[slot][place->axis].size() != 1 || is_prepared ||
                  !can_cut(editor, op.operand(slot))))
      return std::nullopt;
    layer.operand_axes.push_back(place ? std::optional(place->axis) : std::nullopt);
  }
  if (std::ranges::none_of(layer.operand_axes, &std::optional<size_t>::has_value))
    return std::nullopt;
  layer.macs_per_row = macs_of(op).number().value_or(0) / layer.rows_out;
  return layer;
}

}  // namespace shaper
