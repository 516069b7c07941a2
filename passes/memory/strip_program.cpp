#include "passes/memory/strip_program.h"

#include <algorithm>

#include "passes/memory/sharing.h"

namespace shaper::memory {
namespace {

/// As many as TFLite Micro's CONCATENATION takes.
constexpr size_t most_joined = 10;

Rows hull(Rows a, Rows b) {
  return a.count() == 0 ? b : Rows{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

double work_of(const Layer& layer, int64_t rows) {
  const int64_t elements = element_count(layer.op.result().shape()).offset() / layer.rows_out;
  return static_cast<double>(rows) * static_cast<double>(layer.macs_per_row + elements);
}

}  // namespace

StackedLayer::StackedLayer(Layer layer, Flavor flavor)
    : Layer(std::move(layer)), tail_bytes(persistent_bytes(op, flavor)) {
  for (const uint64_t bytes : scratch_needs(op, flavor))
    scratch_bytes += round_up(bytes, arena_alignment);
}

StripProgram::StripProgram(const Stack& stack, int64_t strips)
    : stack_(stack), parts_(stack.layers.size()) {
  for (int64_t strip = 0; strip < strips; ++strip) add_strip(strip, strips);
  for (std::vector<PieceId>& parts : parts_) {
    if (!parts.empty()) parts = {join(parts)};
  }
  for (const Layer* layer : stack_.layers) extra_work_ -= work_of(*layer, layer->rows_out);
}

std::optional<size_t> StripProgram::layer_making(Tensor tensor) const {
  const Operator first = stack_.layers[0]->op;
  const NodeId producer = tensor.value().producer;
  const uint32_t position = producer ? first.module()[GraphId(0)][producer].position : 0;
  if (!producer || position < first.node().position) return std::nullopt;
  return position - first.node().position;
}

Rows StripProgram::share_of(size_t layer, int64_t strip, int64_t strips) const {
  const int64_t rows = stack_.layers[layer]->rows_out;
  return stack_.is_kept[layer] ? Rows{rows * strip / strips, rows * (strip + 1) / strips} : Rows{};
}

std::vector<Rows> StripProgram::needed_rows(int64_t strip, int64_t strips) const {
  std::vector<Rows> needed;
  for (size_t i = 0; i < stack_.layers.size(); ++i) needed.push_back(share_of(i, strip, strips));
  for (size_t i = needed.size(); i-- > 0;) {
    const Layer& layer = *stack_.layers[i];
    const Rows read = layer.strip_for(needed[i]).read;
    for (size_t slot = 0; slot < layer.operand_axes.size(); ++slot) {
      if (const auto maker = layer_making(layer.op.operand(slot)))
        needed[*maker] = hull(needed[*maker], read);
    }
  }
  return needed;
}

void StripProgram::add_strip(int64_t strip, int64_t strips) {
  const std::vector<Rows> needed = needed_rows(strip, strips);
  std::vector<PieceId> results;
  for (size_t i = 0; i < needed.size(); ++i) {
    const StackedLayer& layer = *stack_.layers[i];
    const auto [read, made] = layer.strip_for(needed[i]);
    PieceIds operands;
    for (size_t slot = 0; slot < layer.operand_axes.size(); ++slot) {
      const Tensor operand = layer.op.operand(slot);
      const auto maker = layer_making(operand);
      const PieceId all = maker ? results[*maker] : whole(operand);
      const auto axis = layer.operand_axes[slot];
      operands.push_back(axis ? cut(all, *axis, read) : all);
    }
    const PieceId result =
        add(Step::Kind::layer, operands, {layer.op.result(), layer.axis, made}, &layer);
    results.push_back(cut(result, layer.axis, needed[i]));
    if (stack_.is_kept[i])
      parts_[i].push_back(cut(results.back(), layer.axis, share_of(i, strip, strips)));
  }
}

StripProgram::PieceId StripProgram::add(Step::Kind kind, PieceIds operands, const Piece& result,
                                        const StackedLayer* layer) {
  const auto id = static_cast<PieceId>(pieces_.size());
  pieces_.push_back(result);
  steps_.push_back({.kind = kind, .operands = std::move(operands), .result = id, .layer = layer});
  extra_work_ += layer != nullptr ? work_of(*layer, result.rows.count())
                                  : static_cast<double>(bytes_of_piece(id));
  return id;
}

StripProgram::PieceId StripProgram::whole(Tensor tensor) {
  const auto [entry, is_new] = sources_.try_emplace(tensor.id(), pieces_.size());
  if (is_new) pieces_.push_back({.of = tensor});
  return entry->second;
}

StripProgram::PieceId StripProgram::cut(PieceId piece, size_t axis, Rows rows) {
  const Piece from = pieces_[piece];
  const Rows held = from.axis ? from.rows : Rows{0, (*from.of.value().fact.shape)[axis].offset()};
  return held == rows ? piece : add(Step::Kind::slice, {piece}, {from.of, axis, rows});
}

StripProgram::PieceId StripProgram::join(std::span<const PieceId> parts) {
  if (parts.size() == 1) return parts[0];
  const size_t count = std::min(most_joined, parts.size());
  const size_t groups =
      parts.size() == count ? count : std::min(count, (parts.size() + count - 1) / count);
  PieceIds operands;
  for (size_t i = 0; i < groups; ++i) {
    const size_t begin = parts.size() * i / groups;
    operands.push_back(join(parts.subspan(begin, parts.size() * (i + 1) / groups - begin)));
  }
  Piece all = pieces_[parts.front()];
  all.rows.end = pieces_[parts.back()].rows.end;
  return add(Step::Kind::join, operands, all);
}

uint64_t StripProgram::bytes_of_piece(PieceId piece) const {
  const auto& [of, axis, rows] = pieces_[piece];
  if (!axis) return arena_bytes(of);
  const Dims& dims = *of.value().fact.shape;
  const int64_t elements = product(dims).offset() / dims[*axis].offset() * rows.count();
  return round_up(static_cast<size_t>(elements) * byte_width(of.type()), arena_alignment);
}

uint64_t StripProgram::extra_tail(Flavor flavor) const {
  // A SLICE with its result and two constants. A CONCATENATION's own data comes to about the same.
  const uint64_t per_copy = node_size.in(flavor) + 3 * eval_tensor_size.in(flavor);
  uint64_t bytes = 0;
  for (const Step& step : steps_)
    bytes += step.layer == nullptr ? per_copy : step.layer->tail_bytes;
  for (const StackedLayer* layer : stack_.layers) bytes -= layer->tail_bytes;
  return bytes;
}

uint64_t StripProgram::peak(const std::function<bool(Tensor)>& ends_here) const {
  std::vector<Occupant> spans(pieces_.size());
  for (const PieceId source : sources_ | std::views::values)
    spans[source].bytes = ends_here(pieces_[source].of) ? bytes_of_piece(source) : 0;
  for (uint32_t now = 0; now < steps_.size(); ++now) {
    spans[steps_[now].result] = {bytes_of_piece(steps_[now].result), now, now};
    for (const PieceId operand : steps_[now].operands) spans[operand].last = now;
  }
  for (const std::vector<PieceId>& kept : parts_) {
    if (!kept.empty()) spans[kept[0]].last = static_cast<uint32_t>(steps_.size());
  }
  std::vector<uint64_t> usage = usage_of(spans);
  for (uint32_t now = 0; now < steps_.size(); ++now) {
    const Step& step = steps_[now];
    if (step.layer == nullptr) continue;
    usage[now] += step.layer->scratch_bytes;
    const Operator op = step.layer->op;
    const uint64_t made = spans[step.result].bytes;
    const auto is_taken_over = [&](PieceId operand) {
      return spans[operand].last == now && spans[operand].bytes == made;
    };
    if ((op.has(Trait::view) || !overwritable_operands(op).empty()) &&
        std::ranges::any_of(step.operands, is_taken_over))
      usage[now] -= made;
  }
  return std::ranges::max(usage);
}

Tensor StripProgram::write_layer(Patch& patch, const Step& step, Tensors operands) const {
  const Layer& layer = *step.layer;
  const Rows made = pieces_[step.result].rows;
  if (layer.op.has(Trait::view)) {
    std::vector<int64_t> sizes = *to_numbers(*layer.op.result().shape());
    sizes[layer.axis] = made.count();
    const Tensor target = patch.int32s(sizes);
    return patch.op(OpCode::RESHAPE, {operands[0], target}, patch.reshape_options(target),
                    layer.op.result());
  }
  if (layer.kind == Layer::Kind::padding) {
    const Piece& input = pieces_[step.operands[0]];
    const Rows read = input.axis ? input.rows : Rows{0, layer.rows_in};
    std::vector<int64_t> paddings = *layer.op[Role::paddings].numbers();
    paddings[2 * layer.axis] = read.begin + layer.before - made.begin;
    paddings[2 * layer.axis + 1] = made.end - read.end - layer.before;
    operands[layer.op.slot(Role::paddings)] = patch.int32s({std::ssize(paddings) / 2, 2}, paddings);
  }
  return patch.copy(layer.op, operands)[0];
}

bool StripProgram::write(Editor& editor) const {
  const Operator last = stack_.layers.back()->op;
  Patch patch(editor, last, Purpose::requested);
  Tensors tensors;
  std::ranges::transform(pieces_, std::back_inserter(tensors), &Piece::of);
  for (const Step& step : steps_) {
    Tensors operands;
    for (const PieceId operand : step.operands) operands.push_back(tensors[operand]);
    const Piece& piece = pieces_[step.result];
    Tensor& result = tensors[step.result];
    if (step.kind == Step::Kind::slice) {
      const int64_t first = piece.rows.begin - pieces_[step.operands[0]].rows.begin;
      result = patch.slice(operands[0], *piece.axis, first, piece.rows.count());
    } else {
      result = step.kind == Step::Kind::join ? patch.concatenate(operands, *piece.axis)
                                             : write_layer(patch, step, operands);
    }
  }
  for (const std::vector<PieceId>& kept : parts_) {
    if (!kept.empty()) patch.replace(pieces_[kept[0]].of, tensors[kept[0]]);
  }
  return editor.apply(patch).is_applied;
}

}  // namespace shaper::memory
