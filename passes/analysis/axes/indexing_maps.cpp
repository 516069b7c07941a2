// The axis maps of scatters, segments, lookups, diagonals and other rarer TFLite operators.

#include "passes/analysis/axes/mapper.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {
namespace {

using enum OpCode;
using Kind = Factor::Kind;

bool map_scatter_nd(Mapper& m) {
  const Dims& indices = m.dims(Role::indices);
  const auto depth = indices.empty() ? std::nullopt : indices.back().number();
  if (!depth) return false;
  const auto indexed = static_cast<size_t>(*depth);
  const Axes places = m.fresh(part(indices, 0, indices.size() - 1), Kind::contracted);
  const Axes slice = m.fresh(part(m.result_dims(), indexed));
  m.operand(Role::indices) = places + m.fresh({*depth}, Kind::fixed);
  m.operand(Role::updates) = places + slice;
  m.result() = m.fresh(part(m.result_dims(), 0, indexed), Kind::fixed) + slice;
  m.hold(Holder::Kind::sizes, Role::output_shape, m.result().size());
  return true;
}

bool map_segments(Mapper& m) {
  const Dims& ids = m.dims(Role::ids);
  const Dims& input = m.dims(Role::input);
  if (input.size() + 1 != ids.size() + m.result_dims().size() || m.result_dims().empty())
    return false;
  const Axes slice = m.fresh(part(input, ids.size()));
  m.operand(Role::ids) = m.fresh(ids, Kind::contracted);
  m.operand(Role::input) = m.operand(Role::ids) + slice;
  m.result() = m.fresh({m.result_dims()[0]}, Kind::fixed) + slice;
  return true;
}

bool map_reverse_sequence(Mapper& m) {
  const auto& options = m.op.options<schema::ReverseSequenceOptions>();
  const Axes& axes = m.result() = m.operand(Role::input) = m.fresh(m.dims(Role::input));
  m.mark(axes[shapes::axis_of(options.seq_dim(), axes.size())], Kind::coupled);
  m.operand(Role::lengths) = {axes[shapes::axis_of(options.batch_dim(), axes.size())]};
  return true;
}

bool map_matrix_diagonal(Mapper& m) {
  Axes& input = m.operand(Role::input) = m.fresh(m.dims(Role::input));
  if (input.empty()) return false;
  m.mark(input.back(), Kind::coupled);
  m.result() = input + Axes{input.back()};
  return true;
}

bool map_set_diagonal(Mapper& m) {
  const Dims& input = m.dims(Role::input);
  const Dims& diagonal = m.dims(Role::diagonal);
  // The kernel asks only for the right number of elements.
  if (input.size() < 2 || diagonal.size() + 1 != input.size() ||
      part(diagonal, 0, input.size() - 2) != part(input, 0, input.size() - 2))
    return false;
  return m.einsum("*ij,*d->*ij", "ijd", Kind::coupled);
}

/// The narrower type has one more axis, for the parts of a wider element.
bool map_bitcast(Mapper& m) {
  const size_t from = m.dims(Role::input).size();
  const size_t to = m.result_dims().size();
  if (from == to) return m.einsum("*->*");
  return m.einsum(from > to ? "*p->*" : "*->*p", "p", Kind::fixed);
}

bool map_lookup(Mapper& m) {
  const Axes row = m.fresh(part(m.dims(Role::table), 1));
  m.operand(Role::keys) = m.fresh({m.dims(Role::table)[0]}, Kind::contracted);
  m.operand(Role::table) = m.operand(Role::keys) + row;
  m.result(1) = m.operand(Role::lookups) = m.fresh(m.dims(Role::lookups));
  m.result() = m.result(1) + row;
  return true;
}

bool map_sparse_lookup(Mapper& m) {
  const Dims& table = m.dims(Role::table);
  if (table.empty() || !m.einsum("n,nr,_,n->", "r", Kind::fixed)) return false;
  const Axes row = m.fresh(part(table, 1));
  m.operand(Role::table) = m.fresh({table[0]}, Kind::fixed) + row;
  m.result() =
      m.fresh(part(m.result_dims(), 0, m.result_dims().size() - row.size()), Kind::fixed) + row;
  return true;
}

bool map_packed_gather(Mapper& m) {
  const auto axis = m.axis_number("axis", 2);
  if (!axis) return false;
  const Axes& indices = m.operand(Role::indices) = m.fresh(m.dims(Role::indices));
  const Dims& result = m.result_dims();
  m.result() = *axis == 0 ? indices + m.fresh({result.back()}, Kind::fixed)
                          : m.fresh({result.front()}, Kind::fixed) + indices;
  return true;
}

bool map_dilate(Mapper& m) {
  const auto dilations = m.op[Role::dilations].numbers();
  if (!dilations) return false;
  m.pass_through([&](size_t axis) { return (*dilations)[axis] == 1; });
  return true;
}

bool map_reduce_window(Mapper& m) {
  const auto taps = m.op[Role::window].numbers();
  const auto strides = m.op[Role::strides].numbers();
  const auto dilations = m.op[Role::dilations].numbers();
  if (!taps || !strides || !dilations) return false;
  const auto stays = [&](size_t axis) { return (*taps)[axis] == 1 && (*strides)[axis] == 1; };
  m.pass_through(stays);
  for (size_t axis = 0; axis < m.result().size(); ++axis) {
    if (!stays(axis))
      m.slide(axis, {.stride = (*strides)[axis], .dilation = (*dilations)[axis]}, (*taps)[axis]);
  }
  return true;
}

}  // namespace

bool describe_indexing(Mapper& m) {
  const Family family = info(m.op.code()).family;
  if (family == Family::Segments) return map_segments(m);
  if (family == Family::Suppression) return m.einsum("nc,n->", "c", Kind::fixed);
  switch (m.op.code()) {
    case SCATTER_ND: return map_scatter_nd(m);
    case SEGMENT_SUM: return map_segments(m);
    case REVERSE_SEQUENCE: return map_reverse_sequence(m);
    case MATRIX_DIAG: return map_matrix_diagonal(m);
    case MATRIX_SET_DIAG: return map_set_diagonal(m);
    case BITCAST: return map_bitcast(m);
    case HASHTABLE_LOOKUP: return !m.dims(Role::table).empty() && map_lookup(m);
    case HASHTABLE_FIND: return m.einsum("_,*->*");
    case EMBEDDING_LOOKUP_SPARSE: return map_sparse_lookup(m);
    case BCQ_GATHER: return map_packed_gather(m);
    case DILATE: return map_dilate(m);
    case REDUCE_WINDOW: return map_reduce_window(m);
    case WHERE: m.operand(Role::input) = m.fresh(m.dims(Role::input), Kind::reduced); return true;
    case UNIQUE: return m.einsum("n->_,n", "n", Kind::coupled);
    case LSH_PROJECTION:
      m.operand(Role::input) = m.fresh(m.dims(Role::input), Kind::reduced);
      if (m.op[Role::weights]) m.operand(Role::weights) = part(m.operand(Role::input), 0, 1);
      return true;
    case MULTINOMIAL:
      m.hold(Holder::Kind::sizes, Role::samples, 1, 1);
      return m.einsum("nc->ns", "n", Kind::coupled);
    default: return false;
  }
}

}  // namespace shaper::axes
