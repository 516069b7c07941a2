#include "passes/resize/constants/surroundings.h"

#include "passes/analysis/movement.h"
#include "passes/analysis/uniform_constant.h"

namespace shaper::resize {
namespace {

using enum OpCode;

/// How many operators are looked at in each direction.
constexpr size_t widest_reach = 32;

bool passes_values_on(Operator op) {
  return is_reshape_or_transpose(op) || op.is(QUANTIZE) || op.is(DEQUANTIZE) || op.is(CAST);
}

/// What a MUL or DIV by a scalar scales.
Tensor scaled_by(Operator op) {
  if ((op.is(MUL) || op.is(DIV)) && read_scalar(op.operand(1))) return op.operand(0);
  return op.is(MUL) && read_scalar(op.operand(0)) ? op.operand(1) : Tensor{};
}

std::optional<TermCount> count_of(GraphSizes& sizes, Operator op) {
  using Kind = axes::Factor::Kind;
  const bool multiplies =
      (op.is(BATCH_MATMUL) || op.is(FULLY_CONNECTED)) && !sizes.is_fixed(op.operand(1));
  if (!multiplies && !op.is(SUM) && !op.is(MEAN)) return std::nullopt;
  TermCount count{.kind = op.is(MEAN) ? TermCount::Kind::mean : TermCount::Kind::sum};
  if (multiplies) count.kind = TermCount::Kind::product;
  const size_t slot = multiplies ? 1 : 0;
  const axes::AxisMap map = axes::axis_map(op);
  const LengthList lengths = sizes.operand_lengths(op, slot);
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    const axes::Axis& factors = map.operands[slot][axis];
    if (factors.empty() || map[factors[0]].kind != (multiplies ? Kind::contracted : Kind::reduced))
      continue;
    count.old = count.old * lengths[axis]->old;
    count.now = count.now * lengths[axis]->now;
  }
  return count;
}

/// Rows may be summed first, and then their sums.
void add_count(TermCount count, const std::optional<TermCount>& nearer,
               std::vector<TermCount>& all) {
  if (nearer) {
    count.old = count.old * nearer->old;
    count.now = count.now * nearer->now;
  }
  all.push_back(count);
}

void add_counts_before(GraphSizes& sizes, Tensor data, std::vector<TermCount>& all) {
  std::optional<TermCount> nearer;
  bool is_scaled = false;
  for (size_t step = 0; step < widest_reach; ++step) {
    const Operator maker = data.producer();
    data = maker.operand(0);
    if (auto count = count_of(sizes, maker)) {
      if (nearer && nearer->kind != count->kind) return;
      count->is_scaled_after = !is_scaled;
      add_count(*count, nearer, all);
      nearer = all.back();
      if (count->kind == TermCount::Kind::product) return;
    } else if (const Tensor scaled = scaled_by(maker); scaled && !nearer) {
      data = scaled;
      is_scaled = true;
    } else if (maker.is(SQRT) && !nearer) {
      is_scaled = true;
    } else if (!passes_values_on(maker)) {
      return;
    }
  }
}

void add_counts_after(GraphSizes& sizes, Operator op, std::vector<TermCount>& all) {
  std::vector<std::pair<Operator, std::optional<TermCount>>> found{{op, std::nullopt}};
  for (size_t next = 0; next < found.size() && next < widest_reach; ++next) {
    const auto [maker, nearer] = found[next];
    for (const Use& use : maker.result().value().uses | std::views::take(widest_reach)) {
      const Operator reader = reader_at(op, use);
      if (const auto count = count_of(sizes, reader)) {
        if (nearer && nearer->kind != count->kind) continue;
        add_count(*count, nearer, all);
        if (count->kind != TermCount::Kind::product) found.emplace_back(reader, all.back());
      } else if (passes_values_on(reader) || reader.is(BROADCAST_TO) || scaled_by(reader)) {
        found.emplace_back(reader, nearer);
      }
    }
  }
}

void add_length(const Length* length, LengthList& all) {
  if (length == nullptr || std::ranges::count(all, length) > 0) return;
  all.push_back(length);
  if (!length->follows) return;
  for (const Length* part : length->parts | std::views::reverse) add_length(part, all);
}

/// Which one column of a few a slice takes.
std::optional<int64_t> column_taken(GraphSizes& sizes, Operator slice) {
  const axes::AxisMap map = axes::axis_map(slice);
  const LengthList lengths = sizes.operand_lengths(slice, 0);
  for (const axes::Link& link : map.links) {
    if (link.kind == axes::Link::Kind::slice && !lengths[link.axis]->follows &&
        (link.to.empty() || map[link.to[0]].size == 1 || link.stride == 2))
      return link.start.number();
  }
  return std::nullopt;
}

/// Whether an operand that no input goes into lies along an axis that changes.
bool reads_grid(GraphSizes& sizes, Operator op) {
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (operand && sizes.is_fixed(operand) && any_changes(sizes.operand_lengths(op, slot)))
      return true;
  }
  return false;
}

}  // namespace

std::vector<TermCount> counts_around(GraphSizes& sizes, Operator op, Tensor data) {
  std::vector<TermCount> all;
  add_counts_before(sizes, data, all);
  add_counts_after(sizes, op, all);
  return all;
}

Lineage lineage_of(GraphSizes& sizes, Tensor data) {
  Lineage lineage;
  Tensors found{data};
  bool is_elementwise = true;
  for (size_t next = 0; next < found.size() && next < widest_reach; ++next) {
    const Tensor tensor = found[next];
    for (const Length* length : sizes.lengths(tensor) | std::views::reverse)
      add_length(length, lineage.lengths);
    const Operator maker = tensor.producer();
    const Family family = info(maker.code()).family;
    if (is_elementwise && tensor.value().is_input) lineage.input = tensor;
    lineage.is_looked_up |= maker.is(EMBEDDING_LOOKUP) || maker.is(GATHER) || maker.is(GATHER_ND);
    lineage.has_positions |= maker && family == Family::ArgExtreme;
    if (!maker || maker[Role::filter] || maker[Role::weights]) {
      is_elementwise &= !maker;
      continue;
    }
    is_elementwise &= maker.has(Trait::elementwise) || maker.has(Trait::moves);
    if (!lineage.is_even_column && is_slice(maker)) {
      if (const auto column = column_taken(sizes, maker)) lineage.is_even_column = *column % 2 == 0;
    }
    lineage.has_positions |= reads_grid(sizes, maker);
    for (const Tensor operand : maker.operands()) {
      if (operand && !operand.is_plain_constant() && std::ranges::count(found, operand) == 0)
        found.push_back(operand);
    }
  }
  for (size_t i = 0; i < lineage.lengths.size(); ++i)
    add_length(lineage.lengths[i]->root, lineage.lengths);
  return lineage;
}

bool is_beside_relu6(Operator op, Tensor data) {
  const auto clamps = [](Operator each) {
    return each.is(RELU6) || (each && each.activation() == Activation::RELU6);
  };
  const auto comes_from_clamp = [&](Tensor tensor) {
    for (size_t step = 0; step < widest_reach && passes_values_on(tensor.producer()); ++step)
      tensor = tensor.producer().operand(0);
    return clamps(tensor.producer());
  };
  // A hard swish may multiply by its input first.
  const Operator product = data.producer(MUL);
  return clamps(op) || comes_from_clamp(data) || comes_from_clamp(product.operand(0)) ||
         comes_from_clamp(product.operand(1)) ||
         std::ranges::any_of(op.result().value().uses,
                             [&](const Use& use) { return reader_at(op, use).is(RELU6); });
}

}  // namespace shaper::resize
