#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {

/// A few elementwise operators that get all their data through *entries* which change the layout
/// in one and the same way. They may just as well run before that change.
///
///     MUL(t, LOGISTIC(t)) with t = TRANSPOSE(x)  ==  TRANSPOSE(MUL(x, LOGISTIC(x)))
class ElementwiseGroup {
 public:
  enum class Kind : uint8_t {
    reshape,   ///< The entries are RESHAPE, SQUEEZE or EXPAND_DIMS, between the same two shapes.
    transpose  ///< The entries are TRANSPOSE, by the same permutation.
  };

  /// The group that makes `result`. Nothing else of what it makes is read outside it.
  static std::optional<ElementwiseGroup> ending_in(const Patch& patch, Tensor result, Kind kind);

  [[nodiscard]] Operator entry() const { return entries_.front(); }
  /// Of a group of the kind `transpose`.
  [[nodiscard]] const Order& permutation() const { return permutation_; }
  /// Whether an entry would go with the group, and so pay for a change of layout after it.
  [[nodiscard]] bool frees_an_entry() const;

  /// Adds a copy that reads the inputs of the entries, and returns its result.
  Tensor hoist(Patch& patch) const;

 private:
  explicit ElementwiseGroup(Kind kind) : kind_(kind) {}

  bool gather(Tensor tensor, size_t& room);
  bool admit_entry(Operator op);
  [[nodiscard]] bool can_hoist(const Patch& patch, Operator member) const;
  [[nodiscard]] bool can_lay_out(const Patch& patch, Tensor constant) const;
  [[nodiscard]] Tensor laid_out(Patch& patch, Tensor constant) const;
  [[nodiscard]] bool is_read_only_inside(Tensor tensor) const;

  Kind kind_;
  std::vector<Operator> entries_;
  std::vector<Operator> members_;  ///< Producers first.
  Order permutation_;
  Dims before_;  ///< The first entry's input.
  Dims after_;   ///< Its result.
};

}  // namespace shaper::rewrite
