// An axis that a reshape merges or splits. Its factors go to the parts in order, by their old
// sizes.

#include "passes/resize/solver/parts_relation.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

/// What one factor of the whole and one part have in common.
struct Piece {
  size_t factor;
  size_t part;
  Dim old;
};

class ProductRelation : public PartsRelation {
 public:
  using PartsRelation::PartsRelation;

  void propagate(SizeSystem& system) override {
    const SizeIds open = open_parts(system);
    if (open.empty()) return system.set(whole(), system.lengths().product(known_parts(system)), op);
    if (system.known(whole()) == nullptr) return;
    if (!system.follows(whole())) {
      for (const SizeId part : parts()) system.keep(part, op, whole());
    } else if (!distribute(system, Step::certain, false) && open.size() == 1) {
      const Length& total = *system.known(whole());
      const Dim others = system.lengths().product(known_parts(system))->formula;
      system.set(open[0], quotient(system, total, system.old(open[0]), others), op);
    }
  }

  void decide(SizeSystem& system, Step step) override {
    if (system.known(whole()) == nullptr) {
      for (const SizeId part : open_parts(system)) {
        if (step == Step::rest_stays || system.old(part) == 1) system.settle(part, op);
      }
    } else if (!distribute(system, step, true) && step == Step::rest_stays) {
      if (!system.changes(whole())) return Relation::decide(system, step);
      refuse(op, "it splits {} elements into {}, and it is unclear which of these grows to make {}",
             to_string(system.old(whole())), to_string(old_parts(system)),
             to_string(system.known(whole())->now));
    }
  }

  [[nodiscard]] Onward onward(SizeId size, const SizeSystem& system) const override {
    SizeIds long_parts;
    std::ranges::copy_if(parts() | std::views::reverse, std::back_inserter(long_parts),
                         [&](SizeId part) { return system.old(part) != 1; });
    const bool is_whole = system.are_tied(size, whole());
    if (long_parts.size() == 1) return {.size = is_whole ? long_parts[0] : whole()};
    return {.block = is_whole && !long_parts.empty() ? system.old(long_parts[0]) : 1};
  }

  [[nodiscard]] SizeId product_of(SizeId size, const SizeSystem& system) const override {
    return system.are_tied(size, whole()) ? SizeId{} : whole();
  }

 private:
  const Length* quotient(SizeSystem& system, const Length& total, Dim old, Dim divisor) const {
    if (shaper::decide(divides(system.now(divisor), total.now)) == Answer::no) {
      refuse<Contradiction>(op,
                            "it splits an axis into blocks of {}, which {} elements do not fill",
                            to_string(system.now(divisor)), to_string(total.now));
    }
    return system.lengths().plain(old, floor_div(total.formula, divisor), &total);
  }

  /// Nothing if the old sizes do not line up, as 2 x 3 and 3 x 2 do not.
  [[nodiscard]] std::optional<std::vector<Piece>> line_up(const SizeSystem& system,
                                                          const LengthList& factors) const {
    std::vector<Piece> pieces;
    size_t part = 0;
    Dim room = system.old(parts()[0]);
    const auto next_part = [&] {
      if (part + 1 < parts().size()) room = system.old(parts()[++part]);
    };
    for (size_t factor = 0; factor < factors.size(); ++factor) {
      Dim rest = factors[factor]->old;
      do {
        while (rest != 1 && room == 1 && part + 1 < parts().size()) next_part();
        const bool fits = rest == room || proven(divides(rest, room));
        if (!fits && (room == 1 || !proven(divides(room, rest)))) return std::nullopt;
        const Dim size = fits ? rest : room;
        pieces.push_back({.factor = factor, .part = part, .old = size});
        rest = floor_div(rest, size);
        room = floor_div(room, size);
        if (room == 1) next_part();
      } while (rest != 1);
    }
    return pieces;
  }

  /// Of the pieces of one factor that follows an input, those that can take the change.
  [[nodiscard]] std::vector<const Piece*> free_pieces(const SizeSystem& system,
                                                      std::span<const Piece> pieces,
                                                      bool spares_picked) const {
    std::vector<const Piece*> free;
    for (const Piece& piece : pieces) {
      const SizeId part = parts()[piece.part];
      const bool stays = system.known(part) != nullptr
                             ? !system.follows(part)
                             : spares_picked && system.hold_of(part) == Hold::picked;
      if (!stays || pieces.size() == 1) free.push_back(&piece);
    }
    if (!free.empty() || !spares_picked) return free;
    return free_pieces(system, pieces, false);
  }

  /// Windows, patches and heads lie innermost, and their number changes more often than their size.
  const Piece* ask_for_growing(SizeSystem& system, const Length& factor,
                               const std::vector<const Piece*>& pieces) const {
    Dims old;
    for (const Piece* piece : pieces) old.push_back(piece->old);
    std::vector<Reading> readings;
    for (const Piece* piece : pieces) {
      Dims now = old;
      now[readings.size()] = floor_div(factor.now, floor_div(factor.old, piece->old));
      std::string name = readings.empty() ? "outer" : numbered("middle", readings.size() - 1);
      if (piece == pieces.back()) name = "inner";
      readings.push_back({.name = name,
                          .meaning = "it splits them into " + to_string(now),
                          .outcome = factor.changes ? name : ""});
    }
    const Doubt doubt{
        .topic = "split",
        .op = op,
        .pattern = to_string(old.back()),
        .text = fmt::format("it splits {} elements into {}, and there are now {}",
                            to_string(factor.old), to_string(old), to_string(factor.now)),
        .yields_to_weights = true};
    return pieces[system.questions().ask(doubt, readings)];
  }

  /// Hands the factors of the whole out to the parts. False if that must wait for a later step.
  bool distribute(SizeSystem& system, Step step, bool spares_picked) const {
    const LengthList factors = system.lengths().factors(*system.known(whole()));
    const auto pieces = line_up(system, factors);
    if (!pieces) return false;
    std::vector<LengthList> shares(parts().size());
    for (size_t index = 0; index < factors.size(); ++index) {
      const Length& factor = *factors[index];
      const std::span siblings(std::ranges::equal_range(*pieces, index, {}, &Piece::factor));
      const Piece* growing = nullptr;
      if (factor.follows) {
        const auto free = free_pieces(system, siblings, spares_picked);
        if (free.empty() || (free.size() > 1 && step == Step::certain)) return false;
        growing = free.size() == 1 ? free[0] : ask_for_growing(system, factor, free);
      }
      for (const Piece& piece : siblings) {
        const Length* share =
            siblings.size() == 1 ? &factor : system.lengths().unchanged(piece.old);
        if (siblings.size() > 1 && growing == &piece)
          share = quotient(system, factor, piece.old, floor_div(factor.old, piece.old));
        shares[piece.part].push_back(share);
      }
    }
    for (size_t part = 0; part < shares.size(); ++part)
      system.set(parts()[part], system.lengths().product(shares[part]), op);
    return true;
  }
};

}  // namespace

void relate_product(SizeSystem& system, Operator op, SizeId whole, const SizeIds& parts) {
  if (parts.size() == 1) return system.tie(whole, parts[0]);
  if (!parts.empty()) system.relate<ProductRelation>(op, whole, parts);
}

}  // namespace shaper::resize
