#include "passes/rewrite/shapes/flexible_operator.h"

#include "passes/edit/axis_change.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;
using shapes::AxisSet;
using Held = axes::Holder::Kind;

/// Each arrangement lists all ports, so wider operators would take quadratic time.
constexpr size_t most_ports = 32;

size_t port_count(Operator op) { return op.node().operands.size() + op.node().results.size(); }

std::vector<Dims> port_shapes(Operator op) {
  std::vector<Dims> shapes(port_count(op));
  for (size_t port = 0; port < shapes.size(); ++port) shapes[port] = at_port(op, port).dims();
  return shapes;
}

Dims without_ones(Dims dims) {
  dims.erase(std::ranges::remove(dims, Dim(1)).begin(), dims.end());
  return dims;
}

class FlexibleTranspose final : public FlexibleOperator {
 public:
  FlexibleTranspose(Operator op, Order permutation)
      : op_(op), shapes_(port_shapes(op)), permutation_(std::move(permutation)) {}

  [[nodiscard]] Arrangement original() const override { return {.shapes = shapes_}; }

  [[nodiscard]] std::vector<Arrangement> arrangements(const Arrangement& now, size_t port,
                                                      const Dims& wanted) const override {
    if ((port != input && port != result) ||
        wanted.size() > std::max(common_rank, permutation_.size()))
      return {};
    const auto order = order_at_other_port(port, wanted);
    if (!order || order->empty()) return {};
    const Dims moved = permuted(wanted, *order);
    Arrangement next = now;
    next.shapes[port] = wanted;
    Dims& other = next.shapes[port == input ? result : input];
    if (other.size() != wanted.size() || without_ones(other) != moved)
      other = at_rank(moved, wanted.size());
    return {next};
  }

  Tensors copy(Patch& patch, const Arrangement& arrangement, Tensors operands) const override {
    const Dims& from = arrangement.shapes[input];
    const Order order = *order_at_other_port(input, from);
    const auto* next = order.begin();
    const auto* one = from.begin();
    std::vector<int64_t> permutation;
    for (const Dim size : arrangement.shapes[result]) {
      if (size == 1) one = std::find(one, from.end(), size);
      permutation.push_back(size == 1 ? one++ - from.begin() : static_cast<int64_t>(*next++));
    }
    operands[1] = patch.int32s(permutation);
    return patch.copy(op_, operands, patch.make(schema::CreateTransposeOptions));
  }

 private:
  static constexpr size_t input = 0;
  static constexpr size_t result = 2;

  /// The axes of `wanted` but for those of size 1. Nothing if it merges axes that part.
  [[nodiscard]] std::optional<Order> order_at_other_port(size_t port, const Dims& wanted) const {
    const Dims& dims = shapes_[port];
    const auto regrouping = Regrouping::of({.sizes = dims}, dims, wanted, false);
    if (!regrouping) return std::nullopt;
    Order old = port == input ? permutation_ : inverse(permutation_);
    old.erase(std::ranges::remove_if(old, [&](size_t axis) { return dims[axis] == 1; }).begin(),
              old.end());
    Order order;
    for (const auto* next = old.begin(); next != old.end();) {
      const auto* group = std::ranges::find(regrouping->groups, *next, &AxisGroup::from);
      if (group == regrouping->groups.end()) return std::nullopt;
      for (size_t axis = group->from; axis < group->from_end; ++axis) {
        if (dims[axis] == 1) continue;
        if (next == old.end() || *next != axis) return std::nullopt;
        ++next;
      }
      for (size_t axis = group->to; axis < group->to_end; ++axis) {
        if (wanted[axis] != 1) order.push_back(axis);
      }
    }
    return order;
  }

  Operator op_;
  std::vector<Dims> shapes_;
  Order permutation_;
};

/// An operator whose tensors line up, axis by axis, in one frame.
class FramedOperator : public FlexibleOperator {
 public:
  [[nodiscard]] Arrangement original() const final {
    return {.shapes = port_shapes(op_), .regrouping = Regrouping::identity(frame_)};
  }

  [[nodiscard]] std::vector<Arrangement> arrangements(const Arrangement& now, size_t port,
                                                      const Dims& wanted) const final {
    std::vector<Arrangement> found;
    if (!in_frame_[port]) return found;
    Arrangement asked = now;
    asked.shapes[port] = wanted;
    complete(asked, found);
    for (const bool fills_ones : {true, false}) {
      if (!fills_ones && !drops_axes_) break;
      auto regrouping = Regrouping::of(frame_, *in_frame_[port], wanted, fills_ones);
      if (!regrouping || !allows(*regrouping)) continue;
      asked.regrouping = std::move(*regrouping);
      complete(asked, found);
    }
    std::erase_if(found, [&](const Arrangement& each) { return each.shapes[port] != wanted; });
    return found;
  }

 protected:
  explicit FramedOperator(Operator op) : op_(op), in_frame_(port_count(op)) {}

  /// Adds the arrangements with this regrouping, which keep the given shapes where they can.
  virtual void complete(Arrangement given, std::vector<Arrangement>& found) const = 0;

  [[nodiscard]] size_t result_port() const { return op_.node().operands.size(); }
  [[nodiscard]] Shape carried(const Arrangement& arrangement, size_t port) const {
    return arrangement.regrouping.carry(frame_, *in_frame_[port]);
  }
  /// Makes the last axes rigid, and keeps them last.
  void fix_tail(size_t count) {
    tail_ = count;
    for (size_t back = 1; back <= count; ++back) frame_.rigid.set(frame_.sizes.size() - back);
  }

  // NOLINTBEGIN(*-non-private-member-*): the subclasses below describe the frame.
  Operator op_;
  Frame frame_;
  /// By port, at the frame's rank. Nothing for an operand that keeps its shape, such as a holder.
  std::vector<Shape> in_frame_;
  bool drops_axes_ = false;
  // NOLINTEND(*-non-private-member-*)

 private:
  [[nodiscard]] bool allows(const Regrouping& regrouping) const {
    const size_t rank = regrouping.sizes.size();
    const size_t old_rank = frame_.sizes.size();
    return rank > 0 && rank <= std::max(common_rank, old_rank) &&
           (tail_ == 0 || regrouping.place_of(old_rank - tail_) + tail_ == rank);
  }

  size_t tail_ = 0;
};

/// Its result keeps the input's leading axes, or has them all in one.
class FlexibleFullyConnected final : public FramedOperator {
 public:
  explicit FlexibleFullyConnected(Operator op) : FramedOperator(op) {
    frame_.sizes = *op[Role::input].shape();
    fix_tail(1);
    in_frame_[0] = in_frame_[result_port()] = frame_.sizes;
    in_frame_[result_port()]->back() = op.result().shape()->back();
  }

  Tensors copy(Patch& patch, const Arrangement& arrangement, Tensors operands) const override {
    const bool keeps = arrangement.shapes[result_port()].size() != 2;
    return patch.copy(op_, operands, patch.with_option(op_, "keep_num_dims", keeps ? 1 : 0));
  }

 private:
  void complete(Arrangement given, std::vector<Arrangement>& found) const override {
    given.shapes[0] = given.regrouping.sizes;
    const size_t rank = given.shapes[0].size();
    if (rank < 2) return;
    const Dims kept = *carried(given, result_port());
    if (rank > 2) {
      given.shapes[result_port()] = kept;
      found.push_back(given);
    }
    given.shapes[result_port()] = {product(part(kept, 0, rank - 1)), kept.back()};
    found.push_back(std::move(given));
  }
};

/// Its result keeps all reduced axes or none, and in the second case can lose any axis of size 1.
class FlexibleReduction final : public FramedOperator {
 public:
  FlexibleReduction(Operator op, AxisSet reduced) : FramedOperator(op) {
    in_frame_[0] = frame_.sizes = *op[Role::input].shape();
    in_frame_[result_port()] = shapes::reduce(frame_.sizes, reduced, true);
    drops_axes_ = true;
  }

  Tensors copy(Patch& patch, const Arrangement& arrangement, Tensors operands) const override {
    const Dims& result = arrangement.shapes[result_port()];
    operands[1] = patch.int32s(*axes_giving(arrangement, result));
    const bool keeps_dims = result.size() == arrangement.shapes[0].size();
    return patch.copy(op_, operands, patch.make(schema::CreateReducerOptions, keeps_dims));
  }

 private:
  [[nodiscard]] std::optional<std::vector<int64_t>> axes_giving(const Arrangement& arrangement,
                                                                const Dims& result) const {
    const Dims& input = arrangement.regrouping.sizes;
    const Dims kept = *carried(arrangement, result_port());
    const bool keeps_dims = kept == result;

    std::vector<int64_t> listed;
    size_t matched = 0;
    for (size_t axis = 0; axis < input.size(); ++axis) {
      if (kept[axis] == input[axis] && matched < result.size() && result[matched] == kept[axis]) {
        ++matched;
      } else if (kept[axis] == 1) {
        listed.push_back(static_cast<int64_t>(axis));
        if (keeps_dims) ++matched;
      } else {
        return std::nullopt;
      }
    }
    return matched == result.size() ? std::optional(listed) : std::nullopt;
  }

  void complete(Arrangement given, std::vector<Arrangement>& found) const override {
    const Shape kept = carried(given, result_port());
    if (!kept) return;
    given.shapes[0] = given.regrouping.sizes;
    for (const Dims& result : {Dims(given.shapes[result_port()]), *kept, without_ones(*kept)}) {
      if (!axes_giving(given, result)) continue;
      given.shapes[result_port()] = result;
      found.push_back(given);
    }
  }
};

/// Elementwise operators, BATCH_MATMUL, and those that work along the axes that their holders name.
class AlignedOperator final : public FramedOperator {
 public:
  AlignedOperator(Operator op, bool stretches) : FramedOperator(op), stretches_(stretches) {}

  /// False if the tensors do not line up.
  bool describe(const axes::AxisMap& map) {
    std::vector<size_t> ports;
    size_t rank = 0;
    for (size_t port = 0; port < in_frame_.size(); ++port) {
      if (port < result_port() && !holds_data(op_, map, port)) continue;
      if (!takes_any_shape(at_port(op_, port))) return false;
      ports.push_back(port);
      rank = std::max(rank, at_port(op_, port).shape()->size());
    }
    frame_.sizes = Dims(rank, 1);
    drops_axes_ = op_.is(PACK) || op_.is(UNPACK) || info(op_.code()).family == Family::ArgExtreme;
    if (!std::ranges::all_of(map.holders, [&](const auto& holder) { return read(holder); }) ||
        !std::ranges::all_of(ports, [&](size_t port) { return line_up(map, port); }))
      return false;
    if (op_.is(BATCH_MATMUL)) fix_tail(2);
    if (op_.is(SOFTMAX) || op_.is(LOG_SOFTMAX)) fix_tail(1);
    return true;
  }

  Tensors copy(Patch& patch, const Arrangement& arrangement, Tensors operands) const override {
    const Regrouping& regrouping = arrangement.regrouping;
    AxisChange change{frame_.sizes.size(), Order(regrouping.sizes.size(), new_axis),
                      regrouping.sizes};
    for (size_t axis = 0; axis < change.old_rank; ++axis) {
      if (frame_.rigid[axis]) change.order[regrouping.place_of(axis)] = axis;
    }
    return copy_with_axes(patch, op_, change, operands);
  }

 private:
  bool read(const axes::Holder& holder) {
    if (holder.kind == Held::piece_sizes) return true;
    const auto entries = holder.option.empty() ? op_.operand(holder.slot).numbers()
                                               : Numbers{op_.node().options.scalar(holder.option)};
    if (!entries) return false;
    if (holder.kind != Held::axis_numbers) return true;
    // LiteRT reverses only axes that are neighbours, which an axis of size 1 could part.
    if (entries->size() != 1) return false;
    named_axis_ = shapes::axis_of(entries->front(), frame_.sizes.size());
    frame_.rigid.set(named_axis_);
    return true;
  }

  bool line_up(const axes::AxisMap& map, size_t port) {
    const size_t rank = frame_.sizes.size();
    Dims dims = *at_port(op_, port).shape();
    if (dims.size() < rank && drops_axes_) {
      dims = shapes::insert_axis(dims, named_axis_, 1);
    } else if (dims.size() < rank && !stretches_) {
      return false;
    }
    in_frame_[port] = dims = at_rank(dims, rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      if (dims[axis] != 1) frame_.sizes[axis] = dims[axis];
    }
    if (stretches_ || drops_axes_) return true;
    const axes::Axes& mapped =
        port < result_port() ? map.operands[port] : map.results[port - result_port()];
    for (size_t axis = 0; axis < rank; ++axis) {
      const auto is_free = [&](axes::FactorId id) {
        return map[id].kind == axes::Factor::Kind::free;
      };
      if (mapped[axis].empty() || !std::ranges::all_of(mapped[axis], is_free))
        frame_.rigid.set(axis);
    }
    return true;
  }

  [[nodiscard]] bool had_lower_rank(size_t port) const {
    return at_port(op_, port).shape()->size() < frame_.sizes.size();
  }

  /// The shape for an operand that is broadcast, given the one that it has at full rank.
  [[nodiscard]] Dims stretched(size_t port, const Dims& now, const Dims& full) const {
    // Not every runtime multiplies matrices of different ranks.
    if (op_.is(BATCH_MATMUL) && !had_lower_rank(port)) return full;
    const size_t least_rank = op_.is(BATCH_MATMUL) ? 2 : 0;
    if (now.size() >= least_rank && now.size() <= full.size() && at_rank(now, full.size()) == full)
      return now;
    size_t first = 0;
    while (had_lower_rank(port) && first + least_rank < full.size() && full[first] == 1) ++first;
    return part(full, first);
  }

  /// XNNPACK ignores the rank of a quantised constant with one element.
  [[nodiscard]] bool can_give_rank(size_t port) const {
    const Tensor operand = op_.operand(port);
    return !operand.is_plain_constant() || element_count(operand.shape()) != 1;
  }

  void complete(Arrangement given, std::vector<Arrangement>& found) const override {
    const size_t rank = given.regrouping.sizes.size();
    bool has_rank = !stretches_ || op_.is(BROADCAST_TO);
    for (size_t port = 0; port < in_frame_.size(); ++port) {
      if (!in_frame_[port]) continue;
      const Shape full = carried(given, port);
      if (!full || (op_.is(BROADCAST_TO) && !is_static(full))) return;
      Dims& dims = given.shapes[port];
      if (drops_axes_ && had_lower_rank(port)) {
        dims = shapes::remove_axis(*full, given.regrouping.place_of(named_axis_));
      } else if (stretches_ && port < result_port()) {
        dims = stretched(port, dims, *full);
        has_rank = has_rank || (dims.size() == rank && can_give_rank(port));
      } else {
        dims = *full;
      }
    }
    if (has_rank) return found.push_back(std::move(given));
    for (size_t port = 0; port < result_port(); ++port) {
      if (!can_give_rank(port)) continue;
      found.push_back(given);
      found.back().shapes[port] = at_rank(given.shapes[port], rank);
    }
  }

  bool stretches_;
  size_t named_axis_ = 0;
};

std::unique_ptr<FlexibleOperator> flexible_reduction(Operator op) {
  const Dims input = *op[Role::input].shape();
  const auto listed = op[Role::axes].numbers();
  if (!listed || !axes::axis_map(op).takes_any_axes) return nullptr;
  const AxisSet reduced = shapes::axes_of(*listed, input.size());
  if (shapes::reduce(input, reduced, true) == input) return nullptr;
  return std::make_unique<FlexibleReduction>(op, reduced);
}

std::unique_ptr<FlexibleOperator> flexible_aligned(Operator op) {
  // XNNPACK takes a PRELU only with its slopes along the last axis.
  if (op.is(PRELU) || op.node().options.scalar("shrink_axis_mask") != 0) return nullptr;
  const axes::AxisMap map = axes::axis_map(op);
  const bool has_batch = op.is(BATCH_MATMUL) || op.is(SOFTMAX) || op.is(LOG_SOFTMAX);
  if (!takes_any_change(op, map) && !(has_batch && !op.result().shape()->empty())) return nullptr;
  auto aligned = std::make_unique<AlignedOperator>(op, map.stretches);
  return aligned->describe(map) ? std::move(aligned) : nullptr;
}

}  // namespace

Tensor at_port(Operator op, size_t port) {
  const size_t operands = op.node().operands.size();
  return port < operands ? op.operand(port) : op.result(port - operands);
}

bool takes_any_shape(Tensor tensor) {
  return has_movable_elements(tensor) && (tensor.is_computed() || tensor.is_plain_constant());
}

std::unique_ptr<FlexibleOperator> FlexibleOperator::of(Operator op) {
  if (op.node().touches_state || port_count(op) > most_ports || !takes_any_shape(op.operand(0)) ||
      !takes_any_shape(op.result()))
    return nullptr;
  if (op.is(TRANSPOSE)) {
    auto permutation = permutation_of(op);
    return permutation ? std::make_unique<FlexibleTranspose>(op, std::move(*permutation)) : nullptr;
  }
  if (op.is(FULLY_CONNECTED)) {
    const Dims input = *op[Role::input].shape();
    const Shape weights = op[Role::weights].shape();
    const bool has_rows = op.node().results.size() == 1 && input.size() >= 2 && weights &&
                          input.back() == weights->back();
    return has_rows ? std::make_unique<FlexibleFullyConnected>(op) : nullptr;
  }
  return info(op.code()).family == Family::Reduction ? flexible_reduction(op)
                                                     : flexible_aligned(op);
}

}  // namespace shaper::rewrite
