#pragma once

#include <map>
#include <memory>
#include <vector>

#include "passes/analysis/same_padding.h"
#include "passes/resize/plan.h"
#include "passes/resize/questions.h"
#include "passes/resize/solver/agenda.h"
#include "passes/resize/solver/length.h"

namespace shaper::resize {

using SizeId = Id<struct SizeTag>;
using SizeIds = absl::InlinedVector<SizeId, 4>;
using SharedLink = std::shared_ptr<const axes::Link>;

class SizeSystem;

/// What is done once nothing more follows. Each step is taken for all relations before the next.
enum class Step : uint8_t {
  certain,     ///< A result gets the size that all readings give it.
  asked,       ///< It gets that of the chosen reading.
  backward,    ///< An operand gets the size for a result that its readers have sized.
  rest_stays,  ///< Sizes that nothing has reached keep their old value.
};

/// Why one of two factors may be the one that does not grow.
enum class Hold : uint8_t {
  none,
  data,    ///< A constant has data along it.
  picked,  ///< Slices or indices pick from it.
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
  virtual void propagate(SizeSystem& /*system*/) {}
  /// May set further sizes. It must set one, or refuse, by the last step.
  virtual void decide(SizeSystem& system, Step step);
  /// Forgets what it has decided.
  virtual void forget() {}
  /// Once all sizes are known, and if one of them follows an input: plans what the operator must
  /// hold.
  virtual void record(SizeSystem& /*system*/, Plan& /*plan*/) {}
  /// The size that `size` is a factor of, if that is what this relation says.
  [[nodiscard]] virtual SizeId product_of(SizeId /*size*/, const SizeSystem& /*system*/) const {
    return {};
  }
  /// What becomes of `size` further on.
  struct Onward {
    SizeId size;     ///< The axis that is made of it, if any.
    Dim stride = 1;  ///< How many elements go into one of that.
    Dim block = 1;   ///< The size of the innermost part that it is split into.
  };
  [[nodiscard]] virtual Onward onward(SizeId /*size*/, const SizeSystem& /*system*/) const {
    return {};
  }

  const Operator op;
  const SizeIds sizes;
};

/// The sizes of all axes as unknowns. Joins and broadcasts tie them, weights pin them, and
/// relations lead from one to the next. Equal old numbers tie nothing.
class SizeSystem {
 public:
  /// It adds formulas to the module, and changes nothing else.
  explicit SizeSystem(Module& module) : module_(module), lengths_(module.formulas) {}

  // Building.

  SizeId add_size(Dim old);
  void tie(SizeId a, SizeId b);
  /// `axis` of the operand `tensor` of `op`, or of its result, must keep its size.
  void pin(SizeId size, Operator op, Tensor tensor, size_t axis);
  void hold(SizeId size, Hold why) { at(size).hold = std::max(at(size).hold, why); }
  /// Says that a constant states a size, or that it is an input's.
  void mark_stated(SizeId size) { at(size).is_stated = true; }
  void mark_input(SizeId size) { at(size).is_input = true; }
  /// Says that no reader will size an axis of this tensor, whose length matters all the same: the
  /// model returns it, sums along it, or takes its end.
  void mark_loose_end(Operator op, const SizeIds& axes, size_t axis) {
    loose_ends_.push_back({.op = op, .axes = axes, .axis = axis});
  }
  const PaddingHabits& habits();
  /// An equal link. Layer after layer has the same, and it is most of a relation's size.
  SharedLink share(const axes::Link& link);
  /// Relations must be added in the order in which their operators run.
  template <class Kind, class... Arguments>
  Kind& relate(Arguments&&... arguments) {
    auto relation = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    return static_cast<Kind&>(*relations_.emplace_back(std::move(relation)));
  }

  // Solving. It can be done again, for other given sizes.

  struct Given {
    SizeId size;
    Dim old;
    Dim value;
    Tensor input;
    size_t axis = 0;
  };
  /// Each input's axes come in order. Throws a Refusal. `questions` must last until the next call.
  void solve(const std::vector<Given>& given, Questions& questions);
  void record(Plan& plan);
  /// A length for any size; unchanged for one that nothing has reached.
  const Length& solution(SizeId size);

  // For relations.

  Lengths& lengths() { return lengths_; }
  Questions& questions() { return *questions_; }
  [[nodiscard]] Dim now(Dim formula) const { return lengths_.now(formula); }
  [[nodiscard]] Dim old(SizeId size) const { return at(size).old; }
  /// Null while it is unknown.
  [[nodiscard]] const Length* known(SizeId size) const { return at(size).value; }
  [[nodiscard]] bool changes(SizeId size) const {
    return known(size) != nullptr && known(size)->changes;
  }
  [[nodiscard]] bool follows(SizeId size) const {
    return known(size) != nullptr && known(size)->follows;
  }
  [[nodiscard]] bool are_tied(SizeId a, SizeId b) const { return root(a) == root(b); }
  /// Of it, or of a product that it is a factor of.
  [[nodiscard]] Hold hold_of(SizeId size, int depth = 3) const;
  /// The numbers that later operators divide a size by: first blocks, then strides.
  [[nodiscard]] std::vector<int64_t> later_divisors(SizeId size) const;
  /// The lengths that change and had this size, one for each new size and root.
  [[nodiscard]] LengthList changed_from(Dim old) const;
  /// Refuses if it has another value already. `cause` is the size that this one follows from.
  void set(SizeId size, const Length* value, Operator op, SizeId cause = {});
  void keep(SizeId size, Operator op, SizeId cause = {});
  /// For a size that nothing reaches. It stays, but asks if a constant states an old size there.
  void settle(SizeId size, Operator op) { settle({.op = op, .axes = {size}}); }
  [[nodiscard]] size_t size_count() const { return members_.size(); }

 private:
  struct Pin {
    SizeId size;
    NodeRef op;
    ValueRef tensor;
    uint32_t axis;
  };

  struct LooseEnd {
    Operator op;
    SizeIds axes;
    size_t axis = 0;
  };

  /// Sizes that are tied form a tree.
  struct Member {
    mutable SizeId parent;
    uint32_t size = 0;  ///< Of a root, the index of what they all share.
  };

  struct Size {
    Dim old;
    Hold hold = Hold::none;
    bool is_stated = false;
    bool is_input = false;
    const Length* value = nullptr;
    const Pin* pin = nullptr;  ///< What its value goes back to, if that is a pin.
    absl::InlinedVector<uint32_t, 2> relations;
  };

  [[nodiscard]] SizeId root(SizeId size) const;
  Size& at(SizeId size) { return sizes_[members_[root(size).index()].size]; }
  [[nodiscard]] const Size& at(SizeId size) const {
    return sizes_[members_[root(size).index()].size];
  }
  void reset();
  const Length* length_of(const Given& given, std::span<const Given> earlier_axes);
  void give(const Given& given, std::span<const Given> earlier_axes);
  void apply(const Pin& pin);
  [[noreturn]] void refuse_for(const Pin& pin) const;
  void propagate();
  void decide_all();
  void settle(const LooseEnd& end);
  [[nodiscard]] bool is_open(const Relation& relation) const;

  Module& module_;
  std::optional<PaddingHabits> habits_;
  Questions* questions_ = nullptr;
  std::vector<Member> members_;
  std::vector<Size> sizes_;
  std::vector<uint32_t> spare_sizes_;  ///< Those that ties have freed.
  std::vector<SharedLink> links_;
  std::vector<Pin> pins_;
  std::vector<LooseEnd> loose_ends_;
  std::vector<std::unique_ptr<Relation>> relations_;
  Lengths lengths_;
  /// The relations that have news, first to last.
  Agenda<uint32_t> pending_;
  /// Those of which a size has just come to follow an input. Propagation settles most of them,
  std::vector<uint32_t> reached_;
  /// and these are the others, each with its next step.
  Agenda<std::pair<Step, uint32_t>> undecided_;
  std::map<int64_t, LengthList> changed_;
  Dims kept_sides_;  ///< The given sizes that stay.
  std::vector<bool> is_affected_;
};

using GivenList = std::vector<SizeSystem::Given>;

}  // namespace shaper::resize
