#pragma once

#include <map>
#include <memory>

#include "passes/resize/constants/recipe.h"
#include "passes/resize/plan.h"
#include "passes/resize/questions.h"

namespace shaper::resize {

/// Whether a table that no formula reproduces may lose its last rows, as learned positions may.
enum class Cutting : uint8_t { allowed, refused };

/// Plans new constants for those with data along an axis that changes. It keeps the formulas that
/// it finds, so that plans for other sizes read no constant again.
class Tables {
 public:
  explicit Tables(Cutting cutting) : cutting_(cutting) {}

  /// Within one plan, the readers that need the same constant share it.
  void begin_plan() { planned_.clear(); }
  /// For an operand with these axes, of which at least one changes. It may refuse.
  void plan(Plan& plan, Questions& questions, Operator op, size_t slot, const LengthList& lengths);

 private:
  using Maker = std::function<Tensor(Patch&)>;

  /// What is known of a constant whose axes are built in one way.
  struct Finding {
    tables::Axes axes;
    std::optional<tables::Recipe> recipe;
    std::string obstacle;  ///< Why it can neither be made again nor cut.
  };

  struct Planned {
    tables::Axes axes;
    Dims sizes;
    Maker make;
  };

  std::shared_ptr<const Finding> study(Tensor table, const tables::Axes& axes);
  Maker plan_cut(Questions& questions, Operator op, Tensor table, const LengthList& lengths,
                 const Dims& dims) const;

  Cutting cutting_;
  std::map<ValueRef, std::vector<std::shared_ptr<const Finding>>> findings_;
  std::map<ValueRef, std::vector<Planned>> planned_;
};

}  // namespace shaper::resize
