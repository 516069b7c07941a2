// Sizes that are put end to end, and sizes of 1 that are broadcast against each other.

#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

class SumRelation : public Relation {
 public:
  SumRelation(Operator of, SizeId whole, const SizeIds& parts)
      : Relation(of, parts + SizeIds{whole}) {}

  void propagate(SizeSystem& system) override {
    LengthList known;
    SizeIds open;
    for (const SizeId part : parts())
      system.known(part) == nullptr ? open.push_back(part) : known.push_back(system.known(part));
    if (open.empty()) return system.set(whole(), system.lengths().sum(known), op);
    const auto is_as_first = [&](SizeId part) { return system.are_tied(part, open[0]); };
    if (system.known(whole()) == nullptr || !std::ranges::all_of(open, is_as_first)) return;

    const Length& total = *system.known(whole());
    const Dim rest = total.now - system.lengths().sum(known)->now;
    if (decide(divides(std::ssize(open), rest)) == Answer::no)
      refuse(op, "{} elements do not make {} equal pieces", to_string(rest), open.size());
    const Dim size = floor_div(rest, std::ssize(open));
    const Dim begin = old_begin(system, open[0]);
    const Length* piece = system.lengths().section(total, begin, begin + system.old(open[0]));
    if (piece == nullptr || piece->now != size)
      piece = system.lengths().plain(system.old(open[0]), size, &total);
    system.set(open[0], piece, op);
  }

  void assume(SizeSystem& system, Assumption assumption) override {
    const bool splits = !op.is(OpCode::CONCATENATION);
    if (!system.changes(whole())) return Relation::assume(system, assumption);
    if (assumption == Assumption::forward && !splits) return;
    if (share_out(system, Guessing::never) || assumption != Assumption::rest_stays) return;
    if (splits ? share_out(system, Guessing::nearest_end) : keep_constants(system)) return;
    refuse(op,
           "its {} pieces must come to {} elements in place of {}, and it is unclear which of them "
           "changes",
           parts().size(), to_string(system.known(whole())->now), to_string(system.old(whole())));
  }

 private:
  [[nodiscard]] SizeId whole() const { return sizes.back(); }
  [[nodiscard]] std::span<const SizeId> parts() const {
    return std::span(sizes).first(sizes.size() - 1);
  }

  [[nodiscard]] Dim old_begin(const SizeSystem& system, SizeId part) const {
    Dim begin = 0;
    for (size_t i = 0; parts()[i] != part; ++i) begin = begin + system.old(parts()[i]);
    return begin;
  }

  /// Sizes the open parts by where their bounds now lie. False if that is not known for all.
  bool share_out(SizeSystem& system, Guessing guessing) const {
    const Length& total = *system.known(whole());
    std::vector<std::pair<SizeId, const Length*>> found;
    Dim begin = 0;
    for (const SizeId part : parts()) {
      const Dim end = begin + system.old(part);
      const auto first = new_position(total, begin, guessing);
      const auto last = new_position(total, end, guessing);
      if (system.known(part) == nullptr) {
        if (!first || !last) return false;
        const Length* exact = system.lengths().section(total, begin, end);
        found.emplace_back(part, exact != nullptr
                                     ? exact
                                     : system.lengths().plain(end - begin, *last - *first, &total));
      }
      begin = end;
    }
    for (const auto& [part, length] : found) system.set(part, length, op);
    return true;
  }

  bool keep_constants(SizeSystem& system) const {
    for (size_t slot = 0; slot < parts().size(); ++slot) {
      if (system.known(parts()[slot]) != nullptr || !op.operand(slot).is_plain_constant()) continue;
      system.keep(parts()[slot], op);
      return true;
    }
    return false;
  }
};

class StretchRelation : public Relation {
 public:
  StretchRelation(Operator of, SizeId result, const SizeIds& operands)
      : Relation(of, operands + SizeIds{result}) {}

  void propagate(SizeSystem& system) override {
    const auto operands = std::span(sizes).first(sizes.size() - 1);
    for (const SizeId operand : operands) {
      if (system.changes(operand)) system.set(sizes.back(), system.known(operand), op);
    }
    const auto stays = [&](SizeId size) {
      return system.known(size) != nullptr && !system.changes(size);
    };
    if (std::ranges::all_of(operands, stays)) system.keep(sizes.back(), op);
  }
};

}  // namespace

void relate_sum(SizeSystem& system, Operator op, SizeId whole, const SizeIds& parts) {
  parts.size() == 1 ? system.tie(whole, parts[0]) : system.relate<SumRelation>(op, whole, parts);
}

void relate_stretch(SizeSystem& system, Operator op, SizeId result, const SizeIds& operands) {
  const auto is_as_first = [&](SizeId operand) { return system.are_tied(operand, operands[0]); };
  if (operands.empty()) return;
  if (std::ranges::all_of(operands, is_as_first)) return system.tie(result, operands[0]);
  system.relate<StretchRelation>(op, result, operands);
}

}  // namespace shaper::resize
