// Sizes that are put end to end, and sizes of 1 that are broadcast against each other.

#include "passes/resize/solver/parts_relation.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

class SumRelation : public PartsRelation {
 public:
  using PartsRelation::PartsRelation;

  void propagate(SizeSystem& system) override {
    const LengthList known = known_parts(system);
    const SizeIds open = open_parts(system);
    if (open.empty()) return system.set(whole(), system.lengths().sum(known), op);
    const auto is_as_first = [&](SizeId part) { return system.are_tied(part, open[0]); };
    if (system.known(whole()) == nullptr || !std::ranges::all_of(open, is_as_first)) return;

    const Length& total = *system.known(whole());
    const Dim rest = total.formula - system.lengths().sum(known)->formula;
    if (shaper::decide(divides(std::ssize(open), system.now(rest))) == Answer::no) {
      refuse<Contradiction>(op, "{} elements do not make {} equal pieces",
                            to_string(system.now(rest)), open.size());
    }
    const Dim size = floor_div(rest, std::ssize(open));
    const Dim begin = old_begin(system, open[0]);
    const Length* piece = system.lengths().section(total, begin, begin + system.old(open[0]));
    if (piece == nullptr || piece->now != system.now(size))
      piece = system.lengths().plain(system.old(open[0]), size, &total);
    system.set(open[0], piece, op);
  }

  void decide(SizeSystem& system, Step step) override {
    const bool splits = !op.is(OpCode::CONCATENATION);
    if (!system.follows(whole())) return Relation::decide(system, step);
    if (step < Step::backward && !splits) return;
    if (share_out(system, sizes_by(system, splits ? Anchor::edge : Anchor::none))) return;
    if (splits && step != Step::certain && ask_for_bounds(system)) return;
    if (step != Step::rest_stays || settle_constants(system)) return;
    refuse(op,
           "its {} pieces must come to {} elements in place of {}, and it is unclear which of them "
           "changes",
           parts().size(), to_string(system.known(whole())->now), to_string(system.old(whole())));
  }

  [[nodiscard]] Onward onward(SizeId size, const SizeSystem& system) const override {
    return {.size = system.are_tied(size, whole()) ? SizeId{} : whole()};
  }

 private:
  [[nodiscard]] Dim old_begin(const SizeSystem& system, SizeId part) const {
    Dim begin = 0;
    for (size_t i = 0; parts()[i] != part; ++i) begin = begin + system.old(parts()[i]);
    return begin;
  }

  /// The lengths of all parts, by where their bounds now lie. Empty if that is not known for each.
  LengthList sizes_by(SizeSystem& system, Anchor anchor) const {
    const Length& total = *system.known(whole());
    LengthList found;
    Dim begin = 0;
    for (const SizeId part : parts()) {
      const Dim end = begin + system.old(part);
      const Length* length = system.known(part);
      if (length == nullptr) length = system.lengths().section(total, begin, end);
      if (length == nullptr) {
        const auto first = new_position(total, begin, anchor);
        const auto last = new_position(total, end, anchor);
        if (!first || !last) return {};
        length = system.lengths().plain(end - begin, *last - *first, &total);
      }
      found.push_back(length);
      begin = end;
    }
    return found;
  }

  bool share_out(SizeSystem& system, const LengthList& lengths) const {
    for (size_t i = 0; i < lengths.size(); ++i) system.set(parts()[i], lengths[i], op);
    return !lengths.empty();
  }

  bool ask_for_bounds(SizeSystem& system) const {
    std::vector<LengthList> ways;
    std::vector<Reading> readings;
    for (const NamedAnchor& each : named_anchors) {
      LengthList lengths = sizes_by(system, each.anchor);
      if (lengths.empty()) continue;
      const Dims now = dims_now(lengths);
      readings.push_back({.name = std::string(each.name),
                          .meaning = fmt::format("{}: {}", each.meaning, to_string(now)),
                          .outcome = to_string(now)});
      ways.push_back(std::move(lengths));
    }
    if (ways.empty()) return false;
    const Dims old = old_parts(system);
    const Doubt doubt{.topic = "pieces",
                      .op = op,
                      .pattern = to_string(old),
                      .text = fmt::format("it cuts an axis into {}, and that now has {} elements",
                                          to_string(old), to_string(system.known(whole())->now))};
    return share_out(system, ways[system.questions().ask(doubt, readings)]);
  }

  bool settle_constants(SizeSystem& system) const {
    for (size_t slot = 0; slot < parts().size() && op.is(OpCode::CONCATENATION); ++slot) {
      if (system.known(parts()[slot]) != nullptr || !op.operand(slot).is_plain_constant()) continue;
      system.settle(parts()[slot], op);
      return true;
    }
    return false;
  }
};

class StretchRelation : public PartsRelation {
 public:
  using PartsRelation::PartsRelation;

  void propagate(SizeSystem& system) override {
    for (const SizeId operand : parts()) {
      if (system.follows(operand)) system.set(whole(), system.known(operand), op);
    }
    const auto stays = [&](SizeId size) {
      return system.known(size) != nullptr && !system.follows(size);
    };
    if (std::ranges::all_of(parts(), stays)) system.keep(whole(), op);
  }
};

}  // namespace

void relate_sum(SizeSystem& system, Operator op, SizeId whole, const SizeIds& parts) {
  if (parts.size() == 1) return system.tie(whole, parts[0]);
  system.relate<SumRelation>(op, whole, parts);
}

void relate_stretch(SizeSystem& system, Operator op, SizeId result, const SizeIds& operands) {
  const auto is_as_first = [&](SizeId operand) { return system.are_tied(operand, operands[0]); };
  if (std::ranges::all_of(operands, is_as_first)) return system.tie(result, operands[0]);
  system.relate<StretchRelation>(op, result, operands);
}

}  // namespace shaper::resize
