#pragma once

#include <memory>
#include <set>
#include <vector>

#include "passes/resize/plan.h"
#include "passes/resize/solver/length.h"

namespace shaper::resize {

using SizeId = Id<struct SizeTag>;
using SizeIds = absl::InlinedVector<SizeId, 4>;

class SizeSystem;

/// What is assumed once nothing more follows, in the order in which it is tried.
enum class Assumption : uint8_t {
  forward,     ///< The likeliest result for the operands' new sizes.
  backward,    ///< The likeliest operands for a result that its readers have sized.
  rest_stays,  ///< Sizes that nothing has reached keep their old value.
};

/// What one operator says of several sizes. It holds for the old ones, so it matters only once one
/// of them changes.
class Relation {
 public:
  Relation(Operator of, SizeIds related) : op(of), sizes(std::move(related)) {}
  Relation(const Relation&) = delete;
  Relation& operator=(const Relation&) = delete;
  virtual ~Relation() = default;

  /// Sets the sizes that follow from the known ones.
  virtual void propagate(SizeSystem& system) = 0;
  /// May set further sizes. It must set one, or refuse, by the last kind of assumption.
  virtual void assume(SizeSystem& system, Assumption assumption);
  /// Once all sizes are known, and if one of them changes: plans what the operator must hold.
  virtual void record(SizeSystem& /*system*/, Plan& /*plan*/) {}
  /// The size that `size` is a factor of, if that is what this relation says.
  [[nodiscard]] virtual SizeId product_of(SizeId /*size*/, const SizeSystem& /*system*/) const {
    return {};
  }

  const Operator op;
  const SizeIds sizes;
};

/// The sizes of all axes as unknowns. Joins and broadcasts tie them, weights pin them, and
/// relations lead from one to the next. Equal old numbers tie nothing.
class SizeSystem {
 public:
  explicit SizeSystem(const Module& module) : module_(module) {}

  // Building.

  SizeId add_size(Dim old);
  void tie(SizeId a, SizeId b);
  /// `axis` of the operand `tensor` of `op`, or of its result, must keep its size.
  void pin(SizeId size, Operator op, Tensor tensor, size_t axis);
  /// Says that a constant has data along a size, or a slice picks from it. That does not pin it,
  /// but another is likelier to grow.
  void hold(SizeId size) { at(size).is_held = true; }
  /// As in fixed_padding.h, looked up once.
  bool has_fixed_paddings();
  /// Relations must be added in the order in which their operators run.
  template <class Kind, class... Arguments>
  void relate(Arguments&&... arguments) {
    relations_.push_back(std::make_unique<Kind>(std::forward<Arguments>(arguments)...));
  }

  // Solving. It can be done again, for other given sizes.

  struct Given {
    SizeId size;
    Dim old;
    Dim value;
    Tensor input;
  };
  /// Throws a Refusal.
  void solve(const std::vector<Given>& given);
  void record(Plan& plan);
  /// A length for any size; unchanged for one that nothing has reached.
  const Length& solution(SizeId size);

  // For relations.

  Lengths& lengths() { return lengths_; }
  [[nodiscard]] Dim old(SizeId size) const { return at(size).old; }
  /// Null while it is unknown.
  [[nodiscard]] const Length* known(SizeId size) const { return at(size).value; }
  [[nodiscard]] bool changes(SizeId size) const {
    return known(size) != nullptr && known(size)->changes;
  }
  [[nodiscard]] bool are_tied(SizeId a, SizeId b) const { return root(a) == root(b); }
  /// Whether it, or a product that it is a factor of, is held.
  [[nodiscard]] bool is_held(SizeId size, int depth = 3) const;
  /// Refuses if it has another value already. `cause` is the size that this one follows from.
  void set(SizeId size, const Length* value, Operator op, SizeId cause = {});
  void keep(SizeId size, Operator op, SizeId cause = {});
  [[nodiscard]] size_t size_count() const { return sizes_.size(); }

 private:
  struct Pin {
    SizeId size;
    Operator op;
    Tensor tensor;
    size_t axis;
  };

  struct Size {
    Dim old;
    mutable SizeId parent;
    bool is_held = false;
    const Length* value = nullptr;
    const Pin* pin = nullptr;  ///< What its value goes back to, if that is a pin.
    absl::InlinedVector<uint32_t, 2> relations;
  };

  [[nodiscard]] SizeId root(SizeId size) const;
  Size& at(SizeId size) { return sizes_[root(size).index()]; }
  [[nodiscard]] const Size& at(SizeId size) const { return sizes_[root(size).index()]; }
  void reset();
  void give(const Given& given);
  void apply(const Pin& pin);
  void propagate();
  [[nodiscard]] bool is_open(const Relation& relation) const;

  const Module& module_;
  std::optional<bool> has_fixed_paddings_;
  std::vector<Size> sizes_;
  std::vector<Pin> pins_;
  std::vector<std::unique_ptr<Relation>> relations_;
  Lengths lengths_;
  /// The relations that have news, first to last.
  std::set<uint32_t> pending_;
  /// Those that have a size which changes, with the next assumption that each is to try.
  std::set<std::pair<Assumption, uint32_t>> undecided_;
  std::vector<bool> is_affected_;
};

using GivenList = std::vector<SizeSystem::Given>;

}  // namespace shaper::resize
