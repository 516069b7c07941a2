#pragma once

#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// A relation between one axis of an operand and one of the result.
class AxisRelation : public Relation {
 public:
  AxisRelation(Operator of, SharedLink link, SizeId from, SizeId to)
      : Relation(of, {from, to}), link_(std::move(link)) {}
  AxisRelation(Operator of, axes::Link link, SizeId from, SizeId to)
      : AxisRelation(of, std::make_shared<axes::Link>(std::move(link)), from, to) {}

  [[nodiscard]] Onward onward(SizeId size, const SizeSystem& system) const override;

 protected:
  [[nodiscard]] SizeId from() const { return sizes[0]; }
  [[nodiscard]] SizeId to() const { return sizes[1]; }
  [[nodiscard]] const axes::Link& link() const { return *link_; }

  void derive(SizeSystem& system, Dim formula) const;
  /// For two sizes whose difference is fixed.
  void derive_operand(SizeSystem& system) const;
  void amend_paddings(Plan& plan, Dim before, Dim after) const;

 private:
  SharedLink link_;
};

/// A formula for the result's size that gives the old number.
struct SizeReading {
  std::string name;
  std::string_view meaning;
  Dim size;
  Dim start = 0;  ///< The formula for where a slice begins, or for what a pad puts in front.
  const Length* length = nullptr;  ///< For a size of which more is known than its formula.
};

using SizeReadings = std::vector<SizeReading>;

/// One whose result's size has several readings. The readers of the result may rule some out. If
/// the others differ at the new sizes, it asks.
class ReadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void decide(SizeSystem& system, Step step) override;
  void forget() override { chosen_.reset(); }

 protected:
  /// The likeliest first. The operand's size is known.
  virtual SizeReadings readings(SizeSystem& system) const = 0;
  [[nodiscard]] virtual Doubt doubt(const SizeSystem& system) const = 0;
  /// What a reading comes to at the new sizes, as far as the values depend on it.
  [[nodiscard]] virtual std::string outcome(const SizeSystem& system,
                                            const SizeReading& reading) const;
  [[noreturn]] virtual void refuse_unread(const SizeSystem& system) const;

  /// Once the system is solved: the reading that gives the result's size, if one does.
  const std::optional<SizeReading>& chosen(SizeSystem& system);
  /// Of these, which all fit.
  SizeReading choose_among(SizeSystem& system, SizeReadings candidates) const;
  void adopt(SizeSystem& system, const SizeReading& reading) const;
  /// Chooses among all readings. Refuses if the result has another size already.
  SizeReading choose_and_adopt(SizeSystem& system) const;

 private:
  [[nodiscard]] std::vector<Reading> as_answers(const SizeSystem& system,
                                                const SizeReadings& all) const;

  std::optional<SizeReading> chosen_;
};

}  // namespace shaper::resize
