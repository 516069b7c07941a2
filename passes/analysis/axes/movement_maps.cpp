// The axis maps of operators that only move elements: views, slices, pads, joins and gathers.

#include "passes/analysis/axes/mapper.h"
#include "passes/analysis/movement.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {
namespace {

using enum OpCode;
using shapes::Cut;
using Kind = Factor::Kind;
using Held = Holder::Kind;

Axes with_axis(const Axes& axes, size_t at, const Axis& axis) {
  return part(axes, 0, at) + Axes{axis} + part(axes, at);
}

Axes without_axis(const Axes& axes, size_t at) { return part(axes, 0, at) + part(axes, at + 1); }

Axes& map_input(Mapper& m) { return m.operand(Role::input) = m.fresh(m.dims(Role::input)); }

bool map_reshape(Mapper& m) {
  std::tie(m.operand(Role::input), m.result()) = regroup(m, m.dims(Role::input), m.result_dims());
  if (m.op.is(RESHAPE)) m.hold(Held::sizes, Role::target, m.result().size());
  return true;
}

bool map_expand_dims(Mapper& m) {
  const auto axis = m.axis_number(Role::axis, m.result_dims().size());
  if (axis) m.result() = with_axis(map_input(m), *axis, {});
  return axis.has_value();
}

bool map_squeeze(Mapper& m) {
  const auto listed = items(m.op.options<schema::SqueezeOptions>().squeeze_dims());
  const Axes& input = map_input(m);
  const auto gone =
      shapes::axes_of(std::vector<int64_t>(listed.begin(), listed.end()), input.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const bool goes = listed.empty() ? m.dims(Role::input)[axis] == 1 : gone[axis];
    goes ? m.mark(input[axis], Kind::fixed) : m.result().push_back(input[axis]);
  }
  return true;
}

bool map_transpose(Mapper& m) {
  const auto order = m.op[Role::permutation].numbers();
  if (!order) return false;
  const Axes& input = map_input(m);
  for (const int64_t axis : *order)
    m.result().push_back(input[shapes::axis_of(axis, input.size())]);
  m.hold(Held::permutation, Role::permutation, input.size());
  return m.map.takes_any_axes = true;
}

bool map_broadcast(Mapper& m) {
  m.result() = m.fresh(m.result_dims(), Kind::created);
  m.operand(Role::input) = m.broadcast_to(m.result(), m.dims(Role::input));
  for (const Axis& axis : m.operand(Role::input)) m.mark(axis, Kind::free);
  m.hold(Held::sizes, Role::target, m.result().size());
  return m.map.takes_any_axes = m.map.stretches = true;
}

bool map_tile(Mapper& m) {
  const auto multiples = m.op[Role::multiples].integers();
  if (!multiples) return false;
  m.result() = map_input(m);
  for (size_t axis = 0; axis < multiples->size(); ++axis) {
    Axis& tiled = m.result()[axis];
    if ((*multiples)[axis] == 1) continue;
    // Along an axis of size 1 it is a broadcast.
    if (m.dims(Role::input)[axis] == 1) {
      tiled.clear();
      m.operand(Role::input)[axis].clear();
    }
    m.mark(tiled, Kind::coupled);
    tiled.insert(tiled.begin(), m.factor((*multiples)[axis], Kind::created));
  }
  m.hold(Held::multiples, Role::multiples, multiples->size());
  return m.map.takes_any_axes = true;
}

void map_cuts(Mapper& m, const shapes::Cuts& cuts) {
  const Axes& input = map_input(m);
  size_t axis = 0;
  for (const Cut& cut : cuts) {
    if (cut.kind == Cut::Kind::new_axis) {
      m.result().emplace_back();
      continue;
    }
    Axis taken = input[axis];
    const bool is_range = cut.kind == Cut::Kind::range;
    if (!is_range || cut.start != 0 || cut.stride != 1 || cut.count != m.dims(Role::input)[axis]) {
      taken =
          is_range ? Axis{m.factor(m.result_dims()[m.result().size()], Kind::addressed)} : Axis{};
      Link& link = m.link(Link::Kind::slice, axis, input[axis], taken);
      link.start = cut.start;
      link.stride = cut.stride;
    }
    if (is_range) m.result().push_back(taken);
    ++axis;
  }
}

bool map_slice(Mapper& m) {
  const auto cuts = cuts_of(m.op);
  if (!cuts) return false;
  map_cuts(m, *cuts);
  const size_t rank = cuts->size();
  m.hold(Held::begins, Role::begin, rank);
  m.hold(Held::sizes, Role::size, rank);
  return m.map.takes_any_axes = true;
}

/// The input's axis for each entry of a STRIDED_SLICE's lists, but for those that `mask` leaves
/// open.
PerAxis<size_t> axes_of_entries(const schema::StridedSliceOptions& options, size_t entries,
                                size_t cuts, int32_t mask) {
  const auto has = [](int32_t bits, size_t entry) { return ((bits >> entry) & 1) != 0; };
  PerAxis<size_t> axes;
  size_t next = 0;
  for (size_t entry = 0; entry < entries; ++entry) {
    const bool is_ellipsis = has(options.ellipsis_mask(), entry);
    const bool has_axis = !is_ellipsis && !has(options.new_axis_mask(), entry);
    axes.push_back(has_axis && !has(mask, entry) ? next : Holder::no_axis);
    if (is_ellipsis) next += cuts - entries + 1;
    if (has_axis) ++next;
  }
  return axes;
}

bool map_strided_slice(Mapper& m) {
  const auto& options = m.op.options<schema::StridedSliceOptions>();
  if (options.offset() || std::popcount(static_cast<uint32_t>(options.ellipsis_mask())) > 1)
    return false;
  const auto cuts = cuts_of(m.op);
  const size_t entries = cuts ? m.op[Role::begin].integers()->size() : 0;
  if (!cuts || cuts->size() < entries) return false;
  map_cuts(m, *cuts);
  const auto hold = [&](Held kind, Role role, int32_t mask) {
    m.hold(kind, role);
    m.map.holders.back().axes = axes_of_entries(options, entries, cuts->size(), mask);
  };
  hold(Held::begins, Role::begin, options.begin_mask());
  hold(Held::ends, Role::end, options.end_mask());
  hold(Held::strides, Role::strides, 0);
  return m.map.takes_any_axes = true;
}

bool map_pad(Mapper& m) {
  const auto amounts = m.op[Role::paddings].integers();
  m.result() = map_input(m);
  if (!amounts || amounts->size() != 2 * m.result().size()) return false;
  for (size_t axis = 0; axis < m.result().size(); ++axis) {
    if ((*amounts)[2 * axis] == 0 && (*amounts)[2 * axis + 1] == 0) continue;
    const Axis padded{m.factor(m.result_dims()[axis], Kind::addressed)};
    m.link(Link::Kind::pad, axis, std::exchange(m.result()[axis], padded), padded).start =
        (*amounts)[2 * axis];
  }
  m.hold(Held::paddings, Role::paddings, m.result().size());
  return m.map.takes_any_axes = true;
}

bool map_split(Mapper& m) {
  const Axes& input = map_input(m);
  const auto axis = m.axis_number(Role::axis, input.size());
  if (!axis) return false;
  std::ranges::fill(m.map.results, input);
  if (m.map.results.size() == 1 && m.op.is(SPLIT)) return m.map.takes_any_axes = true;
  FactorIds pieces;
  for (size_t index = 0; index < m.map.results.size(); ++index) {
    const bool is_as_first = index > 0 && m.op.is(SPLIT);
    pieces.push_back(is_as_first ? pieces[0]
                                 : m.factor(m.result_dims(index)[*axis], Kind::addressed));
    m.result(index)[*axis] = {pieces.back()};
  }
  m.link(Link::Kind::split, *axis, input[*axis], std::move(pieces));
  if (m.op.is(SPLIT_V)) m.hold(Held::piece_sizes, Role::sizes, 1, *axis);
  return m.map.takes_any_axes = true;
}

bool map_pack(Mapper& m) {
  const auto axis = m.axis_number("axis", m.result_dims().size());
  if (!axis) return false;
  m.result() = m.fresh(m.result_dims());
  m.mark(m.result()[*axis], Kind::fixed);
  std::ranges::fill(m.map.operands, without_axis(m.result(), *axis));
  return m.map.takes_any_axes = true;
}

bool map_unpack(Mapper& m) {
  const Axes& input = map_input(m);
  const auto axis = m.axis_number("axis", input.size());
  if (!axis) return false;
  m.mark(input[*axis], Kind::fixed);
  std::ranges::fill(m.map.results, without_axis(input, *axis));
  return m.map.takes_any_axes = true;
}

bool map_gather(Mapper& m, Role table_role, Role indices_role) {
  const Axes& table = m.operand(table_role) = m.fresh(m.dims(table_role));
  Axes& indices = m.operand(indices_role) = m.fresh(m.dims(indices_role));
  const auto axis = m.op.is(GATHER) ? m.axis_number("axis", table.size()) : 0;
  if (!axis || table.empty()) return false;
  const int64_t stated = m.op.node().options.scalar("batch_dims");
  const auto shared = static_cast<size_t>(stated < 0 ? stated + std::ssize(indices) : stated);
  indices = part(table, 0, shared) + part(indices, shared);
  m.result() = part(table, 0, *axis) + part(indices, shared) + part(table, *axis + 1);
  m.link(Link::Kind::index, *axis, table[*axis], {}).slot = m.op.slot(indices_role);
  return true;
}

void link_index_column(Mapper& m, Role role, size_t axis, const Axis& from, const Axis& to) {
  Link& link = m.link(Link::Kind::index, axis, from, to);
  link.slot = m.op.slot(role);
  link.column = axis;
}

bool map_gather_nd(Mapper& m) {
  const Axes& table = map_input(m);
  const Axes& indices = m.operand(Role::indices) = m.fresh(m.dims(Role::indices));
  const auto depth = indices.empty() ? std::nullopt : m.dims(Role::indices).back().number();
  if (!depth) return false;
  m.mark(indices.back(), Kind::fixed);
  const auto indexed = static_cast<size_t>(*depth);
  for (size_t axis = 0; axis < indexed; ++axis)
    link_index_column(m, Role::indices, axis, table[axis], {});
  m.result() = part(indices, 0, indices.size() - 1) + part(table, indexed);
  return true;
}

/// Whether a run says where an update starts along this axis, though not along all. It is addressed
/// then even if the update fills it, as in a prefill of a whole cache.
bool starts_at_run_time(Operator update, size_t axis) {
  const Dims start = update[Role::start].integers().value_or(Dims{});
  return axis < start.size() && !follows_from_input_sizes(start[axis]) &&
         std::ranges::any_of(start, &Dim::is_number);
}

bool map_update(Mapper& m) {
  Axes& update = m.operand(Role::update) = m.result() = map_input(m);
  const Dims& sizes = m.dims(Role::update);
  if (sizes.size() != update.size()) return false;
  for (size_t axis = 0; axis < update.size(); ++axis) {
    if (sizes[axis] == m.result_dims()[axis] && !starts_at_run_time(m.op, axis)) continue;
    update[axis] = {m.factor(sizes[axis], Kind::addressed)};
    link_index_column(m, Role::start, axis, m.result()[axis], update[axis]);
  }
  return true;
}

bool map_one_hot(Mapper& m) {
  const auto axis = m.axis_number("axis", m.result_dims().size());
  if (!axis) return false;
  m.result() = m.fresh(m.result_dims());
  m.mark(m.result()[*axis], Kind::created);
  m.operand(Role::indices) = without_axis(m.result(), *axis);
  m.hold(Held::sizes, Role::depth, 1, *axis);
  return true;
}

/// For SPACE_TO_DEPTH and its inverse.
bool map_depth_blocks(Mapper& m, Axes& spacious, Axes& deep, const Dims& deep_dims) {
  const Dim block = m.op.node().options.scalar("block_size");
  const FactorId row = m.factor(block, Kind::fixed);
  const FactorId column = m.factor(block, Kind::fixed);
  spacious = deep = m.fresh(part(deep_dims, 0, 3) + Dims{floor_div(deep_dims[3], block * block)});
  spacious[1].push_back(row);
  spacious[2].push_back(column);
  deep[3] = {row, column, deep[3].front()};
  return true;
}

/// For SPACE_TO_BATCH_ND and its inverse. Each spatial axis is padded to a count of whole blocks.
bool map_batch_blocks(Mapper& m, Axes& spacious, const Dims& sizes, Axes& batched,
                      const Dims& batched_sizes) {
  const Role role = m.op.is(SPACE_TO_BATCH_ND) ? Role::paddings : Role::crops;
  const auto block = m.op[Role::block].numbers();
  const auto amounts = m.op[role].integers();
  if (!block || !amounts) return false;
  spacious = batched = m.fresh(sizes);
  for (size_t i = 0; i < block->size(); ++i) {
    const size_t axis = i + 1;
    batched[0].insert(batched[0].end() - 1, m.factor((*block)[i], Kind::fixed));
    batched[axis] = {m.factor(batched_sizes[axis], Kind::addressed)};
    Link& link = m.op.is(SPACE_TO_BATCH_ND)
                     ? m.link(Link::Kind::pad, axis, spacious[axis], batched[axis])
                     : m.link(Link::Kind::crop, axis, batched[axis], spacious[axis]);
    link.start = (*amounts)[2 * i];
    link.stride = (*block)[i];
  }
  m.hold(Held::paddings, role, block->size(), 1);
  return true;
}

}  // namespace

bool map_concatenation(Mapper& m, std::string_view axis_option) {
  const auto axis = m.axis_number(axis_option, m.result_dims().size());
  if (!axis || m.op.operand(0).shape()->empty()) return false;
  m.result() = m.fresh(m.result_dims());
  FactorIds pieces;
  for (size_t slot = 0; slot < m.map.operands.size(); ++slot) {
    pieces.push_back(m.factor((*m.op.operand(slot).shape())[*axis], Kind::addressed));
    m.map.operands[slot] = m.result();
    m.map.operands[slot][*axis] = {pieces.back()};
  }
  m.link(Link::Kind::join, *axis, std::move(pieces), m.result()[*axis]);
  return m.map.takes_any_axes = true;
}

bool describe_movement(Mapper& m) {
  if (info(m.op.code()).family == Family::Pad) return map_pad(m);
  switch (m.op.code()) {
    case RESHAPE: return map_reshape(m);
    case EXPAND_DIMS: return map_expand_dims(m);
    case SQUEEZE: return map_squeeze(m);
    case TRANSPOSE: return map_transpose(m);
    case BROADCAST_TO: return map_broadcast(m);
    case TILE: return map_tile(m);
    case SLICE: return map_slice(m);
    case STRIDED_SLICE: return map_strided_slice(m);
    case CONCATENATION: return map_concatenation(m, "axis");
    case SPLIT:
    case SPLIT_V: return map_split(m);
    case PACK: return map_pack(m);
    case UNPACK: return map_unpack(m);
    case GATHER: return map_gather(m, Role::input, Role::indices);
    case EMBEDDING_LOOKUP: return map_gather(m, Role::table, Role::ids);
    case GATHER_ND: return map_gather_nd(m);
    case DYNAMIC_UPDATE_SLICE: return map_update(m);
    case ONE_HOT: return map_one_hot(m);
    case SPACE_TO_DEPTH:
      return map_depth_blocks(m, m.operand(Role::input), m.result(), m.result_dims());
    case DEPTH_TO_SPACE:
      return map_depth_blocks(m, m.result(), m.operand(Role::input), m.dims(Role::input));
    case SPACE_TO_BATCH_ND:
      return map_batch_blocks(m, m.operand(Role::input), m.dims(Role::input), m.result(),
                              m.result_dims());
    case BATCH_TO_SPACE_ND:
      return map_batch_blocks(m, m.result(), m.result_dims(), m.operand(Role::input),
                              m.dims(Role::input));
    default: return describe_layer(m);
  }
}

}  // namespace shaper::axes
