#include "passes/resize/constants/indices_bounds.h"

namespace shaper::resize {
namespace {

using enum OpCode;

/// What a number may say of an axis of size `n`.
enum class Meaning : uint8_t {
  size,        ///< n
  minus_size,  ///< -n
  last,        ///< n - 1
  last_start,  ///< n - m, where m elements lie at each position.
  row,         ///< w, where the axis is h * w.
};
using Meanings = absl::InlinedVector<Meaning, 4>;

bool is_selection(Operator op) { return op.is(SELECT) || op.is(SELECT_V2); }

bool only_feeds_selections(Operator op) {
  return std::ranges::all_of(op.result().value().uses,
                             [&](const Use& use) { return is_selection(reader_at(op, use)); });
}

/// `position - 64`, where that is only compared with the positions of a whole axis: the edge of a
/// sliding window.
bool is_window_edge(Operator op) {
  const auto compares_with_axis = [&](const Use& use) {
    const Operator reader = reader_at(op, use);
    return reader.has(Trait::elementwise) && reader.result().type() == TensorType::BOOL &&
           reader.node().operands.size() == 2 &&
           element_count(reader.operand(1 - use.slot).shape()) != 1;
  };
  return (op.is(ADD) || op.is(SUB)) &&
         std::ranges::all_of(op.result().value().uses, compares_with_axis);
}

/// What an operand can state, the likeliest first.
Meanings meanings_at(Operator op, size_t slot) {
  using enum Meaning;
  Meanings exclusive{size, last, minus_size};
  Meanings inclusive{last_start, last, size, minus_size};
  if (!op.has(Trait::elementwise) || is_selection(op)) return inclusive;
  switch (op.code()) {
    case LESS:
    case GREATER_EQUAL: return slot == 1 ? exclusive : inclusive;
    case GREATER:
    case LESS_EQUAL: return slot == 1 ? inclusive : exclusive;
    case EQUAL:
    case NOT_EQUAL: return exclusive;
    case MINIMUM: return inclusive;
    case MAXIMUM: return {minus_size};
    case ADD: return only_feeds_selections(op) ? Meanings{size, row} : Meanings{};
    case SUB:
      if (slot == 0) return {last, size};
      return only_feeds_selections(op) ? Meanings{size} : Meanings{};
    case FLOOR_MOD: return {size, row};
    case MUL:
    case DIV:
    case FLOOR_DIV: return {row};
    default: return {};
  }
}

class BoundPlanner {
 public:
  BoundPlanner(SizeSystem& system, Plan& plan) : system_(system), plan_(plan) {}

  void add(const Address& address) {
    const Length& axis = system_.solution(address.axis);
    changes_axis_ |= axis.changes;
    if (address.column) columns_.insert(*address.column);
    const auto record = [&](Meaning meaning, Dim old, Dim now) {
      if (!old.is_number() || old == 0) return;
      for (const size_t column : {any_column, address.column.value_or(any_column)}) {
        Dims& values = meanings_[{meaning, old.offset(), column}];
        if (values.size() < 2 && std::ranges::count(values, now) == 0) values.push_back(now);
      }
      if (old != now) doubtful_.insert(old.offset());
    };
    record(Meaning::size, axis.old, axis.now);
    record(Meaning::minus_size, 0 - axis.old, 0 - axis.now);
    record(Meaning::last, axis.old - 1, axis.now - 1);
    if (address.span) {
      const Length& span = system_.solution(address.span);
      record(Meaning::last_start, axis.old - span.old, axis.now - span.now);
    }
    if (axis.kind == Length::Kind::plain) return;
    Dim old_row = 1;
    Dim row = 1;
    for (const Length* part : axis.parts | std::views::reverse) {
      if (axis.kind == Length::Kind::product && old_row != 1) record(Meaning::row, old_row, row);
      old_row = old_row * part->old;
      row = row * part->now;
      if (part->changes && part->old.is_number())
        doubtful_.insert({part->old.offset(), part->old.offset() - 1});
    }
  }

  void plan_operand(Operator op, size_t slot) {
    const Tensor operand = op.operand(slot);
    // What is joined to an index as another column is planned as an index of its own.
    if ((op.is(PACK) || op.is(CONCATENATION)) && !columns_.empty()) return;
    const auto numbers = operand.numbers();
    const bool is_remade = plan_.remakes(op, slot);
    if (!numbers && !operand.integers() && !is_remade) refuse_offsets(op);
    if (!numbers || numbers->empty()) return;
    if (std::ranges::count(*numbers, numbers->front()) == std::ssize(*numbers) &&
        (numbers->size() == 1 || !has_columns(operand)))
      return plan_uniform(op, slot, numbers->front());
    if (!has_columns(operand)) {
      const auto jumps = [](int64_t a, int64_t b) { return b != a && b != a + 1; };
      if (!is_remade && std::ranges::adjacent_find(*numbers, jumps) != numbers->end())
        refuse_offsets(op);
      return;
    }
    for (size_t column = 0; column < numbers->size(); ++column)
      plan_.amend(op, slot, column, new_number(op, slot, (*numbers)[column], column));
  }

 private:
  static constexpr size_t any_column = SIZE_MAX;

  void refuse_offsets(Operator op) const {
    if (changes_axis_)
      refuse(op,
             "it computes indices into an axis that changes with a table, which may hide its size");
  }

  /// Whether it has one number for each column of some indices.
  [[nodiscard]] bool has_columns(Tensor operand) const {
    const Dims dims = *operand.shape();
    return !dims.empty() && dims.back() == product(dims) &&
           columns_.contains(static_cast<size_t>(dims.back().offset() - 1));
  }

  void plan_uniform(Operator op, size_t slot, int64_t old) {
    const Dim now = new_number(op, slot, old, any_column);
    if (now == old) return;
    const Tensor operand = op.operand(slot);
    if (element_count(operand.shape()) == 1) return plan_.amend(op, slot, 0, now);
    plan_.note_operand(op, slot, to_string(Dim(old)), to_string(now));
    const Dims result = plan_.sizes(op.has(Trait::elementwise) ? op.result() : operand);
    if (!op.has(Trait::elementwise) && plan_.revise(op).operands.contains(slot)) refuse_offsets(op);
    plan_.revise(op).operands[slot] = [=](Patch& patch) {
      return patch.op(BROADCAST_TO,
                      {patch.integers({}, {now}, operand.type()), patch.list(result)});
    };
  }

  [[nodiscard]] Dim new_number(Operator op, size_t slot, int64_t old, size_t column) const {
    if (system_.questions().is_fixed(old)) return old;
    for (const size_t where : {column, any_column}) {
      for (const Meaning meaning : meanings_at(op, slot)) {
        const auto found = meanings_.find({meaning, old, where});
        if (found == meanings_.end()) continue;
        const Dims& values = found->second;
        if (values.size() == 1) return values[0];
        refuse(op, "its bound {} on an index could become {} or {}", old, to_string(values[0]),
               to_string(values[1]));
      }
    }
    if (std::abs(old) <= 1) return old;
    if (doubtful_.contains(old) && !is_window_edge(op)) {
      refuse(op,
             "it computes an index with {}, and it is unclear whether that is a size which changes",
             old);
    }
    if (doubtful_.contains(old) || (changes_axis_ && !is_size_that_stays(old))) {
      const std::string number = std::to_string(old);
      system_.questions().confirm(
          {.topic = is_window_edge(op) ? "window" : "bound",
           .op = op,
           .pattern = number,
           .text = fmt::format(
               "it computes with its constant {} and an index into an axis that changes", number)},
          "keep", "the number has nothing to do with the size");
    }
    return old;
  }

  [[nodiscard]] bool is_size_that_stays(int64_t number) const {
    return meanings_.contains({Meaning::size, number, any_column}) ||
           meanings_.contains({Meaning::row, number, any_column});
  }

  SizeSystem& system_;
  Plan& plan_;
  /// What an old number becomes, by meaning and column. Two values make it ambiguous.
  std::map<std::tuple<Meaning, int64_t, size_t>, Dims> meanings_;
  /// Numbers that are too close to a size that changes to be left as they are.
  std::set<int64_t> doubtful_;
  std::set<size_t> columns_;
  bool changes_axis_ = false;  ///< And not only how many elements lie at each position.
};

/// As when a cache outgrows a table of positions that was longer than it.
void ask_of_outgrown_axes(SizeSystem& system, const std::vector<Address>& addresses,
                          const Length& grown) {
  for (const Address& address : addresses) {
    const Length& axis = system.solution(address.axis);
    if (axis.changes || system.questions().is_fixed(axis.old) ||
        !proven(at_least(axis.old, grown.old)) || proven(at_least(axis.old, grown.now)))
      continue;
    return system.questions().confirm(
        {.topic = "reach",
         .op = address.op,
         .text = fmt::format(
             "its {} has {} positions, and its indices also address an axis that grows to {}",
             describe_with_shape(address.op, address.op.operand(address.slot == 0 ? 1 : 0)),
             to_string(axis.old), to_string(grown.now))},
        "keep", "no index will go past those positions");
  }
}

}  // namespace

void plan_index_bounds(SizeSystem& system, Plan& plan, const RunTimeIndices::Family& family) {
  const Length* changed = nullptr;
  bool changes_span = false;
  for (const Address& address : family.addresses) {
    require_span_fits(system, address);
    if (system.changes(address.axis)) changed = system.known(address.axis);
    changes_span |= address.span && system.changes(address.span);
  }
  if (changed == nullptr && !changes_span) return;
  if (changed != nullptr && family.obscure) {
    refuse(family.obscure,
           "it makes indices into an axis of {} elements from real numbers or a table, and it is "
           "unclear what they are for {}",
           to_string(changed->old), to_string(changed->now));
  }
  if (changed != nullptr) ask_of_outgrown_axes(system, family.addresses, *changed);
  BoundPlanner planner(system, plan);
  for (const Address& address : family.addresses) planner.add(address);
  std::set<std::pair<NodeRef, size_t>> done;
  for (const auto& [op, slot] : family.numbers) {
    if (done.emplace(op.ref(), slot).second) planner.plan_operand(op, slot);
  }
}

}  // namespace shaper::resize
