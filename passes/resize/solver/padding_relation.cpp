#include "passes/resize/solver/padding_relation.h"

#include "passes/analysis/layer_names.h"

namespace shaper::resize {
namespace {

/// A circular padding is exported as a PAD whose zeros are then overwritten.
bool pads_with_constant(Operator op) {
  const auto overwrites = [&](const auto& use) {
    const Operator reader = reader_at(op, use);
    return reader.is(OpCode::SELECT) || reader.is(OpCode::SELECT_V2);
  };
  return (op.is(OpCode::PAD) || op.is(OpCode::PADV2)) &&
         std::ranges::none_of(op.result().value().uses, overwrites);
}

}  // namespace

bool is_named_fixed_padding(Operator op) {
  constexpr std::array layers{"modules.conv.", "modules.pooling.", "modules.padding.",
                              "modules.fold."};
  return std::ranges::any_of(layers, [&](const char* layer) { return is_from_layer(op, layer); });
}

const Length* padded_length(Lengths& lengths, const Length* input, Dim before, Dim after) {
  return lengths.sum({lengths.unchanged(before), input, lengths.unchanged(after)});
}

SizeReading PaddingRelation::fixed(SizeSystem& system) const {
  const Length* length =
      padded_length(system.lengths(), system.known(from()), before(), after(system));
  return {"fixed", "its amounts are fixed", length->formula, before(), length};
}

Dim PaddingRelation::front_of(const SizeSystem& system, Dim total) const {
  if (before() == 0) return 0;
  return after(system) == 0 ? total : floor_div(total, 2);
}

void PaddingRelation::add_filling(SizeSystem& system, int64_t block, SizeReadings& all) const {
  constexpr size_t most = 4;
  const Length& input = *system.known(from());
  const Dim old = system.old(to());
  if (ceil_div(input.old, block) * block != old || all.size() == most) return;
  Length* length = system.lengths().plain(old, ceil_div(input.formula, block) * block, &input);
  length->is_filled_up = true;
  const Dim front = front_of(system, length->formula - input.formula);
  all.push_back({fmt::format("multiple{}", block), "it fills the axis up to whole blocks",
                 length->formula, front, length});
}

SizeReadings PaddingRelation::fixed_or_filling(SizeSystem& system, bool makes_room) const {
  const Dim total = before() + after(system);
  const bool is_one_sided = before() == 0 || after(system) == 0;
  if (total == 0 || !system.follows(from()) || is_named_fixed_padding(op) ||
      (makes_room && before() != 0) || !(is_one_sided || before() == floor_div(total, 2)))
    return {fixed(system)};
  SizeReadings all;
  for (const int64_t block : system.later_divisors(to())) add_filling(system, block, all);
  const bool fills_blocks = !all.empty();
  all.push_back(fixed(system));
  if (fills_blocks || makes_room) return all;
  if (total == 1) add_filling(system, 2, all);
  // One element on each side is a border, and so are the axis's own elements on both.
  if ((pads_with_constant(op) || is_one_sided) &&
      proven(at_least(max(before(), after(system)), 2))) {
    const Dim old = system.old(to());
    all.push_back({"length", "it pads up to a fixed length", old,
                   front_of(system, old - system.known(from())->formula)});
  }
  return all;
}

std::string PaddingRelation::outcome(const SizeSystem& system, const SizeReading& reading) const {
  const Dim front = system.now(reading.start);
  return fmt::format("{} before and {} after", to_string(front),
                     to_string(system.now(reading.size) - front - system.known(from())->now));
}

Doubt PaddingRelation::doubt(const SizeSystem& system) const {
  return {.topic = "padding",
          .op = op,
          .text = fmt::format(
              "its padding puts {} before and {} after {} elements, and there are now {}",
              to_string(before()), to_string(after(system)), to_string(system.old(from())),
              to_string(system.known(from())->now))};
}

}  // namespace shaper::resize
