#pragma once

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// A relation between a size and those that it is made of.
class PartsRelation : public Relation {
 public:
  PartsRelation(Operator of, SizeId whole, const SizeIds& parts)
      : Relation(of, parts + SizeIds{whole}) {}

 protected:
  [[nodiscard]] SizeId whole() const { return sizes.back(); }
  [[nodiscard]] std::span<const SizeId> parts() const {
    return std::span(sizes).first(sizes.size() - 1);
  }

  [[nodiscard]] Dims old_parts(const SizeSystem& system) const {
    Dims dims;
    for (const SizeId part : parts()) dims.push_back(system.old(part));
    return dims;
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
};

}  // namespace shaper::resize
