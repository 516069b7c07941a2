// An axis that a reshape merges or splits. Its factors go to the parts in order, by their old
// sizes.

#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

/// What one factor of the whole and one part have in common.
struct Piece {
  size_t factor;
  size_t part;
  Dim old;
};

class ProductRelation : public Relation {
 public:
  ProductRelation(Operator of, SizeId whole, const SizeIds& parts)
      : Relation(of, parts + SizeIds{whole}) {}

  void propagate(SizeSystem& system) override {
    const SizeIds open = open_parts(system);
    if (open.empty()) return system.set(whole(), system.lengths().product(known_parts(system)), op);
    if (system.known(whole()) == nullptr) return;
    if (!system.changes(whole())) {
      for (const SizeId part : parts()) system.keep(part, op, whole());
    } else if (!distribute(system, false) && open.size() == 1) {
      const Length& total = *system.known(whole());
      const Dim others = system.lengths().product(known_parts(system))->now;
      system.set(open[0], quotient(system, total, system.old(open[0]), others), op);
    }
  }

  void assume(SizeSystem& system, Assumption assumption) override {
    if (system.known(whole()) == nullptr) {
      for (const SizeId part : open_parts(system)) {
        if (assumption == Assumption::rest_stays || system.old(part) == 1) system.keep(part, op);
      }
    } else if (!distribute(system, true) && assumption == Assumption::rest_stays) {
      Dims sizes;
      for (const SizeId part : parts()) sizes.push_back(system.old(part));
      refuse(op, "it splits {} elements into {}, and it is unclear which of these grows to make {}",
             to_string(system.old(whole())), to_string(sizes),
             to_string(system.known(whole())->now));
    }
  }

  [[nodiscard]] SizeId product_of(SizeId size, const SizeSystem& system) const override {
    return system.are_tied(size, whole()) ? SizeId{} : whole();
  }

 private:
  [[nodiscard]] SizeId whole() const { return sizes.back(); }
  [[nodiscard]] std::span<const SizeId> parts() const {
    return std::span(sizes).first(sizes.size() - 1);
  }

  [[nodiscard]] SizeIds open_parts(const SizeSystem& system) const {
    SizeIds open;
    std::ranges::copy_if(parts(), std::back_inserter(open),
                         [&](SizeId part) { return system.known(part) == nullptr; });
    return open;
  }

  [[nodiscard]] LengthList known_parts(const SizeSystem& system) const {
    LengthList known;
    for (const SizeId part : parts()) {
      if (system.known(part) != nullptr) known.push_back(system.known(part));
    }
    return known;
  }

  const Length* quotient(SizeSystem& system, const Length& total, Dim old, Dim divisor) const {
    if (decide(divides(divisor, total.now)) == Answer::no) {
      refuse(op, "it splits an axis into blocks of {}, which {} elements do not fill",
             to_string(divisor), to_string(total.now));
    }
    return system.lengths().plain(old, floor_div(total.now, divisor), &total);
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

  /// Of the pieces of one factor that changes, the only one that can take the change.
  [[nodiscard]] const Piece* growing_piece(const SizeSystem& system, std::span<const Piece> pieces,
                                           bool avoids_held) const {
    const Piece* found = nullptr;
    for (const Piece& piece : pieces) {
      const SizeId part = parts()[piece.part];
      const bool stays = system.known(part) != nullptr ? !system.changes(part)
                                                       : avoids_held && system.is_held(part);
      if (stays && pieces.size() > 1) continue;
      if (found != nullptr) return nullptr;
      found = &piece;
    }
    return found;
  }

  /// Hands the factors of the whole out to the parts. False if there is more than one way.
  bool distribute(SizeSystem& system, bool avoids_held) const {
    const LengthList factors = system.lengths().factors(*system.known(whole()));
    const auto pieces = line_up(system, factors);
    if (!pieces) return false;
    std::vector<LengthList> shares(parts().size());
    for (const Piece& piece : *pieces) {
      const Length& factor = *factors[piece.factor];
      const std::span siblings(std::ranges::equal_range(*pieces, piece.factor, {}, &Piece::factor));
      const Piece* growing =
          factor.changes ? growing_piece(system, siblings, avoids_held) : nullptr;
      if (factor.changes && growing == nullptr) return false;
      const Length* share = siblings.size() == 1 ? &factor : system.lengths().unchanged(piece.old);
      if (siblings.size() > 1 && growing == &piece)
        share = quotient(system, factor, piece.old, floor_div(factor.old, piece.old));
      shares[piece.part].push_back(share);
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
