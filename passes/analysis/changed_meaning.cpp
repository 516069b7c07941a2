#include "passes/analysis/changed_meaning.h"

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/integer_bounds.h"
#include "passes/analysis/merged_axes.h"
#include "passes/analysis/movement.h"
#include "passes/analysis/regular_indices.h"
#include "passes/analysis/same_padding.h"
#include "passes/analysis/uniform_constant.h"

namespace shaper {
namespace {

using Reaches = std::map<size_t, AxisReach>;
using LinkKind = axes::Link::Kind;

/// How many operators near a reduction are searched for its count.
constexpr size_t most_searched_operators = 24;

std::string axis_text(const DimsChange& input, size_t axis) {
  return fmt::format("the {} elements of axis {}, which now has {}", input.old[axis].offset(), axis,
                     to_string(input.now[axis]));
}

// Slices and indices.

std::optional<AxisReach> index_reach(Operator op, const axes::AxisMap& map, const axes::Link& link,
                                     IntegerBounds& bounds) {
  const Dim length = link.to.empty() ? 1 : map[link.to[0]].size;
  if (const auto positions = known_positions(op, link.slot, link.column)) {
    if (positions->empty()) return std::nullopt;
    const auto [low, high] = std::ranges::minmax(*positions);
    return AxisReach{.low = low, .high = length + high, .is_index = true};
  }
  // Positions that are only known at run time may still be clamped to the axis.
  const int64_t highest = link.column ? max_size : bounds.of(op.operand(link.slot)).max;
  if (highest < 0 || highest >= max_size) return std::nullopt;
  return AxisReach{.low = 0, .high = length + highest, .is_index = true};
}

Reaches reaches_of(Operator op, const axes::AxisMap& map, IntegerBounds& bounds) {
  Reaches reaches;
  for (const axes::Link& link : map.links) {
    if (link.kind == LinkKind::slice && link.stride.is_number()) {
      const Dim count = link.to.empty() ? 1 : map[link.to[0]].size;
      const Dim last = link.start + (count - 1) * link.stride;
      const int64_t step = link.stride.offset();
      reaches[link.axis] = {.low = step > 0 ? link.start : last,
                            .high = (step > 0 ? last : link.start) + 1,
                            .step = std::max<int64_t>(std::abs(step), 1)};
    } else if (link.kind == LinkKind::split &&
               map.find(axes::Holder::Kind::piece_sizes) != nullptr) {
      const Dim size = map[link.from[0]].size;
      reaches[link.axis] = {.low = size - map[link.to.back()].size, .high = size};
    } else if (link.kind == LinkKind::index) {
      if (const auto reach = index_reach(op, map, link, bounds)) reaches[link.axis] = *reach;
    }
  }
  return reaches;
}

/// Its value once dynamic sizes are far beyond every constant, where clamps have taken effect.
Dim when_large(Dim dim) {
  return substitute(dim, [](Symbol& symbol) {
    constexpr int64_t large = 1 << 15;
    const Range bounds = symbol.bounds();
    return Dim(std::max(bounds.min, std::min(large, bounds.max)));
  });
}

/// A bound in the last third of an axis counts from its end, as it does for a resize.
std::string reach_change(const AxisReach& old, const AxisReach& now, const DimsChange& input,
                         size_t axis, bool is_computed) {
  const std::array dims{
      input.old[axis],     old.low, old.high, when_large(input.now[axis]), when_large(now.low),
      when_large(now.high)};
  if (!are_numbers(dims)) return {};
  std::array<int64_t, dims.size()> numbers{};
  std::ranges::transform(dims, numbers.begin(), &Dim::offset);
  const auto [size, low, high, new_size, new_low, new_high] = numbers;
  if (low >= high || high > size) return {};
  const int64_t rest = size - high;
  const bool loses_end = (rest < old.step || 3 * rest < size) &&
                         (!is_computed || new_high == high) &&
                         (new_size - new_high) / old.step != rest / old.step;
  const bool loses_start = low > 0 && 3 * (size - low) <= size &&
                           (!is_computed || new_low == low) && new_size - new_low != size - low;
  if (!loses_end && !loses_start && new_high <= new_size) return {};
  if (rest > 0) return fmt::format("it took {} to {} of {}", low, high - 1, axis_text(input, axis));
  return low == 0 ? "it took all of " + axis_text(input, axis)
                  : fmt::format("it took the last {} of {}", size - low, axis_text(input, axis));
}

std::string reaches_change(Operator op, const Reaches& old, const Reaches& now,
                           const DimsChange& input) {
  const std::vector<Tensor> operands = op.operands();
  const bool is_computed = std::ranges::any_of(operands, [&](Tensor operand) {
    return operand != op[Role::input] && is_index_type(operand.type()) && operand.value().producer;
  });
  for (size_t axis = 0; axis < input.old.size(); ++axis) {
    if (!input.changes(axis) || !(old.contains(axis) || now.contains(axis))) continue;
    const AxisReach was = old.contains(axis) ? old.at(axis) : AxisReach{0, input.old[axis]};
    const AxisReach is = now.contains(axis) ? now.at(axis) : AxisReach{0, input.now[axis]};
    if (was.is_index != is.is_index) continue;
    if (std::string change = reach_change(was, is, input, axis, is_computed); !change.empty())
      return change;
  }
  return {};
}

// Windows and resampling.

std::string window_change(Operator op, const axes::AxisMap& map, const DimsChange& input,
                          const DimsChange& result) {
  if (result.old.size() != input.old.size()) return {};
  const bool is_pool = map.find(axes::Holder::Kind::taps) != nullptr;
  for (const axes::Link& link : map.links) {
    const bool scales = link.kind == LinkKind::resample || link.kind == LinkKind::spread;
    if (!(scales || is_pool) || !input.changes(link.axis)) continue;
    const Dim size = input.old[link.axis];
    if (scales && result.old[link.axis] == result.now[link.axis]) {
      return fmt::format("it still makes {} of {}", to_string(result.now[link.axis]),
                         axis_text(input, link.axis));
    }
    // A window that overlaps the next is an ordinary one, even on a map that is smaller.
    const bool covered = link.taps == size || (proven(at_most(size, link.taps)) &&
                                               proven(at_most(link.taps, link.window.stride)));
    const bool covers =
        result.now[link.axis] == 1 && proven(at_most(input.now[link.axis], link.taps));
    if (is_pool && covered && !covers && link.taps != 1 && result.old[link.axis] == 1)
      return "its window covered " + axis_text(input, link.axis);
  }
  // The maps of these leave out a window that has one place.
  if (!op.is(OpCode::REDUCE_WINDOW) && !op.is(OpCode::STABLEHLO_REDUCE_WINDOW)) return {};
  for (size_t axis = 0; axis < input.old.size(); ++axis) {
    if (input.changes(axis) && input.old[axis] != 1 && result.old[axis] == 1)
      return "its window covered " + axis_text(input, axis);
  }
  return {};
}

/// For a model in which SAME stands for PyTorch's fixed padding.
std::string padding_change(const axes::AxisMap& map, const DimsChange& input) {
  for (const axes::Link& link : map.links) {
    if (!is_strided_window(link) || !pads_as_same(link) || !input.changes(link.axis)) continue;
    const Dim old = floor_div(same_padding(link, input.old[link.axis]), 2);
    if (old == 0 || old == floor_div(same_padding(link, input.now[link.axis]), 2)) continue;
    return fmt::format("its SAME padding stood for a fixed {} on each side of {}", to_string(old),
                       axis_text(input, link.axis));
  }
  return {};
}

/// Without a list of axes, it drops those that have size 1 now.
std::string squeeze_change(Operator op, const OldShapes& shapes) {
  if (!op.is(OpCode::SQUEEZE) ||
      !items(op.options<schema::SqueezeOptions>().squeeze_dims()).empty())
    return {};
  const DimsChange input = shapes.of(op.operand(0));
  for (size_t axis = 0; axis < input.old.size(); ++axis) {
    if (input.changes(axis) && (input.old[axis] == 1 || input.now[axis] == 1))
      return "it drops other axes, because of " + axis_text(input, axis);
  }
  return {};
}

// Sizes that stand as plain numbers.

/// What a MUL or a division multiplies by, if that is one constant number.
std::optional<Scalar> factor_of(Operator op) {
  if (op.is(OpCode::MUL)) {
    const auto right = read_scalar(op.operand(1));
    return right ? right : read_scalar(op.operand(0));
  }
  if (!op.is(OpCode::DIV) && !op.is(OpCode::FLOOR_DIV)) return std::nullopt;
  const auto divisor = read_scalar(op.operand(1));
  if (!divisor || divisor->value == 0) return std::nullopt;
  return Scalar{.value = 1 / divisor->value,
                .tolerance = divisor->tolerance / (divisor->value * divisor->value)};
}

/// How many elements go into each one of a result.
struct TermCount {
  Dim old = 1;
  Dim now = 1;
};

bool adds_terms(Operator op) {
  return op.is(OpCode::SUM) || op.is(OpCode::MEAN) || op.is(OpCode::BATCH_MATMUL);
}

TermCount count_terms(Operator op, const OldShapes& shapes, TermCount count = {}) {
  const axes::AxisMap map = axes::axis_map(op);
  const DimsChange input = shapes.of(op.operand(0));
  for (size_t axis = 0; axis < std::min(input.old.size(), map.operands[0].size()); ++axis) {
    const auto is_summed = [&](axes::FactorId factor) {
      return map[factor].kind == axes::Factor::Kind::reduced ||
             map[factor].kind == axes::Factor::Kind::contracted;
    };
    if (std::ranges::any_of(map.operands[0][axis], is_summed))
      count = {.old = count.old * input.old[axis], .now = count.now * input.now[axis]};
  }
  return count;
}

/// Whether it scales a reduction as a mean, a variance or a norm does.
bool scales_by_count(Operator scaling, bool is_mean, TermCount count) {
  if (!count.old.is_number() || count.old == count.now) return false;
  const auto factor = factor_of(scaling);
  if (!factor || factor->is(1)) return false;
  const auto n = static_cast<double>(count.old.offset());
  const auto usual = is_mean ? std::array{n, n / (n - 1), std::sqrt(n)}
                             : std::array{1 / n, 1 / (n - 1), 1 / std::sqrt(n)};
  return std::ranges::any_of(usual, [&](double x) { return factor->is(x) || factor->is(-x); });
}

/// Calls `visit` for the operators that compute element by element from the results of `start`, and
/// for the reductions among them, with the counts of all reductions on the way multiplied up.
void search_after(Operator start, const OldShapes& shapes, TermCount count,
                  const std::function<void(Operator, TermCount)>& visit) {
  std::vector<std::pair<Operator, TermCount>> reached{{start, count}};
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto [op, so_far] = reached[next];
    if (next > 0) visit(op, so_far);
    for (size_t index = 0; index < op.node().results.size(); ++index) {
      for (const Use& use : op.result(index).value().uses) {
        if (reached.size() == most_searched_operators) break;
        const Operator reader = reader_at(op, use);
        if (reader.is(start.code()) && adds_terms(reader) && !reader.is(OpCode::BATCH_MATMUL)) {
          reached.emplace_back(reader, count_terms(reader, shapes, so_far));
        } else if (reader.has(Trait::elementwise) || is_reshape_or_transpose(reader)) {
          reached.emplace_back(reader, so_far);
        }
      }
    }
  }
}

/// The same backwards, through what is linear in the tensor.
void search_before(Tensor tensor, const std::function<void(Operator)>& visit) {
  for (size_t step = 0; step < most_searched_operators; ++step) {
    const Operator op = tensor.producer();
    const bool converts =
        op.is(OpCode::CAST) || op.is(OpCode::QUANTIZE) || op.is(OpCode::DEQUANTIZE);
    if (!op ||
        !(is_reshape_or_transpose(op) || converts || op.is(OpCode::MUL) || op.is(OpCode::DIV)))
      return;
    visit(op);
    tensor = op.operand(op.is(OpCode::MUL) && read_scalar(op.operand(0)) ? 1 : 0);
  }
}

std::string count_change(Operator op, const OldShapes& shapes) {
  if (!adds_terms(op)) return {};
  const TermCount own = count_terms(op, shapes);
  std::string change;
  const auto check = [&](Operator scaling, TermCount count) {
    if (!change.empty() || !scales_by_count(scaling, op.is(OpCode::MEAN), count)) return;
    change = fmt::format("{} scales it for {} elements, and there are now {}",
                         label(op.module()[op.ref().graph], scaling.ref().node),
                         to_string(count.old), to_string(count.now));
  };
  search_after(op, shapes, own, check);
  if (op.is(OpCode::SUM)) {
    TermCount whole = own;
    search_after(op, shapes, own, [&](Operator later, TermCount count) {
      if (later.is(OpCode::SUM)) whole = count;
    });
    search_before(op.operand(0), [&](Operator scaling) {
      check(scaling, own);
      check(scaling, whole);
    });
  }
  if (change.empty() && op.is(OpCode::SUM) && op.result().is_quantized() && own.old.is_number() &&
      !proven(at_most(own.now, own.old))) {
    return fmt::format("the range of its quantised result is for {} elements, and there are now {}",
                       to_string(own.old), to_string(own.now));
  }
  return change;
}

/// The place of a peak in a flattened grid is divided into its row and its column.
std::string position_change(Operator op, const OldShapes& shapes, const MergedAxes& merged) {
  if (!op.is(OpCode::ARG_MAX) && !op.is(OpCode::ARG_MIN) && !op.is(OpCode::TOPK_V2)) return {};
  const DimsChange input = shapes.of(op.operand(0));
  const DimsChange result = shapes.of(op.result());
  if (op.is(OpCode::TOPK_V2) && !input.old.empty() && !result.old.empty() &&
      input.old.back() != 1 && input.old.back() == result.old.back() &&
      input.now.back() != result.now.back())
    return "it sorted all of " + axis_text(input, input.old.size() - 1);
  std::string change;
  for (const int64_t stride : merged.changed_strides(op.operand(0))) {
    search_after(op, shapes, {}, [&](Operator later, TermCount /*count*/) {
      const auto row = static_cast<double>(stride);
      const auto modulus =
          later.is(OpCode::FLOOR_MOD) ? read_scalar(later.operand(1)) : std::nullopt;
      const auto factor = factor_of(later);
      if (!(modulus && modulus->is(row)) && !(factor && factor->is(1 / row))) return;
      change = fmt::format("{} still divides its positions into rows of {}",
                           label(op.module()[op.ref().graph], later.ref().node), stride);
    });
  }
  return change;
}

std::string trip_count_change(Operator op, const OldShapes& shapes) {
  if (!op.is(OpCode::WHILE) && !op.is(OpCode::STABLEHLO_WHILE)) return {};
  std::set<int64_t> limits;
  const GraphId condition = op.node().callees()[0];
  for (const ValueId id : op.module()[condition].value_ids()) {
    const Tensor tensor(op.module(), {condition, id});
    const auto numbers = tensor.value().is_read() ? tensor.numbers() : std::nullopt;
    if (numbers && numbers->size() == 1 && numbers->front() > 1) limits.insert(numbers->front());
  }
  for (const Tensor operand : op.operands()) {
    const DimsChange dims = shapes.of(operand);
    for (size_t axis = 0; axis < dims.old.size(); ++axis) {
      if (dims.changes(axis) && limits.contains(dims.old[axis].offset()))
        return "it still counts " + axis_text(dims, axis);
    }
  }
  return {};
}

/// An axis that shrinks to 1 fits a constant of any size, and one that grows from 1 may match it.
std::string broadcast_change(Operator op, const OldShapes& shapes) {
  const auto is_table = [](Tensor operand) {
    return operand.is_plain_constant() && element_count(operand.shape()) != 1;
  };
  if (!op.has(Trait::broadcasts) || !(is_table(op.operand(0)) || is_table(op.operand(1))))
    return {};
  const DimsChange result = shapes.of(op.result());
  for (const Tensor operand : op.operands()) {
    const DimsChange dims = shapes.of(operand);
    for (size_t axis = 0; axis < dims.old.size() && dims.old.size() <= result.old.size(); ++axis) {
      const size_t aligned = axis + result.old.size() - dims.old.size();
      const auto has_size = [&](Tensor other) {
        const Dims sizes = other.shape().value_or(Dims{});
        const size_t from_end = dims.old.size() - axis;
        return other.is_plain_constant() && sizes.size() >= from_end &&
               sizes[sizes.size() - from_end] == result.old[aligned];
      };
      if (dims.changes(axis) && result.old[aligned] != 1 &&
          std::ranges::any_of(op.operands(), has_size)) {
        return fmt::format("its constant is for {} elements, and an axis of {} now has {}",
                           to_string(result.old[aligned]), dims.old[axis].offset(),
                           to_string(dims.now[axis]));
      }
    }
  }
  return {};
}

/// Calls `visit` for each operator, with the bounds of the integers that it reads.
void for_each_with_bounds(const Module& module, GraphId graph,
                          const std::function<void(Operator, IntegerBounds&)>& visit) {
  IntegerBounds bounds;
  for (const NodeId node : module[graph].schedule()) {
    const Operator op(module, {graph, node});
    visit(op, bounds);
    bounds.add(op);
  }
}

bool may_address(Operator op) {
  return !op.has(Trait::elementwise) && !is_reshape_or_transpose(op);
}

}  // namespace

Meanings::Meanings(const Module& module, std::set<NodeRef> warned)
    : shapes_(module),
      warned_(std::move(warned)),
      has_fixed_paddings_(PaddingHabits(module).has_fixed_paddings()) {
  for (const GraphId graph : module.graph_ids()) {
    for_each_with_bounds(module, graph, [&](Operator op, IntegerBounds& bounds) {
      if (!may_address(op) || op[Role::filter] || op[Role::weights]) return;
      if (Reaches reaches = reaches_of(op, axes::axis_map(op), bounds); !reaches.empty())
        reaches_[op.ref()] = std::move(reaches);
    });
  }
}

std::vector<ChangedMeaning> Meanings::changes_in(
    const Module& module, const std::map<NodeRef, std::string>& warnings) const {
  std::vector<ChangedMeaning> changes;
  if (shapes_.empty()) return changes;
  const auto along_axes = [&](Operator op, IntegerBounds& bounds) -> std::string {
    if (!may_address(op)) return {};
    const DimsChange input = shapes_.of(op[Role::input] ? op[Role::input] : op[Role::table]);
    if (input.old == input.now) return {};
    const axes::AxisMap map = axes::axis_map(op);
    const auto old = reaches_.find(op.ref());
    std::string change = reaches_change(op, old == reaches_.end() ? Reaches{} : old->second,
                                        reaches_of(op, map, bounds), input);
    if (change.empty()) change = window_change(op, map, input, shapes_.of(op.result()));
    return change.empty() && has_fixed_paddings_ ? padding_change(map, input) : change;
  };
  for (const GraphId graph : module.graph_ids()) {
    MergedAxes merged(shapes_);
    for_each_with_bounds(module, graph, [&](Operator op, IntegerBounds& bounds) {
      const bool is_warned = warnings.contains(op.ref()) && !warned_.contains(op.ref());
      const std::array reasons{merged.follow(op),
                               along_axes(op, bounds),
                               squeeze_change(op, shapes_),
                               count_change(op, shapes_),
                               position_change(op, shapes_, merged),
                               trip_count_change(op, shapes_),
                               broadcast_change(op, shapes_),
                               is_warned ? warnings.at(op.ref()) : ""};
      const auto* reason = std::ranges::find_if_not(reasons, &std::string::empty);
      if (reason == reasons.end()) return;
      changes.push_back({.locus = locus_of(module, op.ref()),
                         .message = fmt::format("{}: {}", describe(module, op.ref()), *reason)});
    });
  }
  return changes;
}

}  // namespace shaper
