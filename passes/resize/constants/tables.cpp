#include "passes/resize/constants/tables.h"

#include <set>

#include "ir/support/format.h"
#include "ir/tensor/quantization.h"
#include "passes/evaluate/real_encoding.h"
#include "passes/resize/constants/cutting.h"
#include "passes/resize/constants/run_time.h"

namespace shaper::resize {
namespace {

using tables::Averaging;
using tables::Recipe;

/// The distinct pairs of an old and a new size in a table's axes.
struct TableSizes {
  Dims old;
  Dims now;

  tables::Axis add(const Length& length) {
    size_t place = 0;
    while (place < old.size() && !(old[place] == length.old && now[place] == length.now)) ++place;
    if (place == old.size()) {
      old.push_back(length.old);
      now.push_back(length.now);
    }
    tables::Axis axis{
        .old = static_cast<size_t>(length.old.offset()), .size = place, .changes = length.changes};
    if (!std::ranges::all_of(length.parts, &Dim::is_number, &Length::old)) return axis;
    axis.kind = length.kind;
    for (const Length* part : length.parts) axis.parts.push_back(add(*part));
    return axis;
  }
};

/// A mean is a product, which the weights may reach through other operators.
Averaging averaging_by(Operator reader) {
  using enum OpCode;
  constexpr std::array codes{MUL,     BATCH_MATMUL, FULLY_CONNECTED, DEQUANTIZE,
                             RESHAPE, TRANSPOSE,    BROADCAST_TO};
  return std::ranges::count(codes, reader.code()) > 0 ? Averaging::possible : Averaging::impossible;
}

std::optional<Recipe> read_recipe(Tensor table, const tables::Axes& axes, Averaging averaging) {
  if (!table.is_plain_constant()) fail("is sparse or compressed, along an axis that changes");
  if (element_count(table.shape()) == 0) fail("is empty, along an axis that changes");
  const Quantization quantization(table.value());
  if (quantization.is_per_axis() &&
      (quantization.axis() >= axes.size() || axes[quantization.axis()].changes))
    return std::nullopt;
  auto values = kernels::numbers_in(table);
  if (!values) return std::nullopt;
  return tables::find_recipe({.axes = axes,
                              .counts = tables::old_counts(axes),
                              .values = std::move(*values),
                              .precision = tables::precision_of(table)},
                             averaging);
}

std::string formula_names(const Recipe& recipe) {
  constexpr std::array by_pattern{"fill",    "mean", "range", "mask", "relative positions",
                                  "sinusoid"};
  std::set<std::string_view> names;
  for (const Recipe* leaf : recipe.leaves())
    names.insert(by_pattern.at(static_cast<size_t>(leaf->fit.pattern)));
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Empty unless new rows of a sinusoid may be noticeably wrong.
std::string drift_warning(const Recipe& recipe, const Dims& sizes) {
  constexpr double noticeable = 1e-3;
  constexpr int64_t rows_if_dynamic = 2048;
  std::pair<double, int64_t> worst;
  for (const Recipe* leaf : recipe.leaves()) {
    for (const tables::Drift& drift : leaf->fit.drifts) {
      const tables::Axis& axis = leaf->block.axes[drift.axis];
      const int64_t rows = sizes[axis.size].number().value_or(rows_if_dynamic);
      if (std::cmp_less_equal(rows, axis.old)) continue;
      const auto last = static_cast<double>(rows - 1);
      const double steepness = drift.is_cosine ? std::min(drift.frequency * last, 1.0) : 1;
      worst = std::max(worst, {drift.error * last * steepness, rows});
    }
  }
  if (worst.first <= noticeable) return {};
  return fmt::format("is a sinusoid with imprecise frequencies: at {} rows it may be off by {:.2g}",
                     worst.second, worst.first);
}

std::string cut_warning(const Length& length) {
  const std::string old = to_string(length.old);
  const std::string now = to_string(length.now);
  return fmt::format(
      "follows no known formula, and is cut to its first {} rows as learned positions are{}", now,
      length.now.is_number() ? "" : fmt::format("; {} cannot be above {}", now, old));
}

/// What is too large for the budget is computed at run time too.
Tensor remake_table(Patch& patch, Tensor table, const Recipe& recipe, const Dims& sizes,
                    const Dims& dims) {
  double count = 1;
  for (const Dim size : dims) count *= static_cast<double>(size.offset());
  const auto width = static_cast<double>(std::max(byte_width(table.type()), sizeof(float)));
  if (!is_static(sizes) || !patch.budget().spend(count * width, count))
    return tables::compute_at_run_time(patch, table, recipe, sizes, dims);
  return patch.numbers(table, dims, recipe.evaluate(sizes));
}

/// Makes the tensor for the first reader, and hands it to the others.
std::function<Tensor(Patch&)> made_once(Operator op, std::string subject,
                                        std::function<Tensor(Patch&)> make) {
  return [op, subject = std::move(subject), make = std::move(make),
          made = std::make_shared<Tensor>()](Patch& patch) {
    try {
      // What lost its readers has been swept away.
      if (!made->is_plain_constant() && !made->producer()) *made = make(patch);
    } catch (const Fault& fault) {
      refuse(op, "{} {}", subject, fault.what());
    }
    return *made;
  };
}

}  // namespace

std::shared_ptr<const Tables::Finding> Tables::study(Tensor table, const tables::Axes& axes,
                                                     Averaging averaging) {
  auto& known = findings_[table.ref()];
  for (const auto& finding : known) {
    if (finding->axes == axes && finding->averaging == averaging) return finding;
  }
  Finding finding{.axes = axes, .averaging = averaging};
  try {
    finding.recipe = read_recipe(table, axes, averaging);
  } catch (const Fault& fault) {
    finding.doubt = fault.what();
  }
  return known.emplace_back(std::make_shared<const Finding>(std::move(finding)));
}

void Tables::plan(Plan& plan, Operator op, size_t slot, const LengthList& lengths) {
  const Tensor table = op.operand(slot);
  TableSizes all;
  tables::Axes axes;
  for (const Length* length : lengths) axes.push_back(all.add(*length));
  const Dims& sizes = all.now;
  const auto finding = study(table, axes, averaging_by(op));
  const std::string how = finding->recipe ? formula_names(*finding->recipe) : "cut";
  std::vector<Planned>& planned = planned_[table.ref()];
  for (const Planned& other : planned) {
    if (other.axes != axes || other.sizes != sizes || other.how != how) continue;
    plan.revise(op).operands[slot] = other.make;
    return;
  }

  const std::string subject =
      fmt::format("its constant {} {}", describe(op.module()[op.ref().graph], table.id()),
                  to_string(table.shape()));
  if (!finding->doubt.empty()) refuse(op, "{} {}", subject, finding->doubt);
  const Dims dims = tables::new_dims(axes, sizes);
  Maker make;
  std::string warning;
  if (finding->recipe) {
    warning = drift_warning(*finding->recipe, sizes);
    make = [=](Patch& patch) { return remake_table(patch, table, *finding->recipe, sizes, dims); };
  } else {
    if (cutting_ == Cutting::refused) refuse(op, "{} has data along an axis that changes", subject);
    size_t axis = 0;
    try {
      axis = tables::axis_to_cut(table, lengths);
    } catch (const Fault& fault) {
      refuse(op, "{} {}", subject, fault.what());
    }
    warning = cut_warning(*lengths[axis]);
    make = [=](Patch& patch) { return tables::cut_table(patch, table, axis, dims[axis]); };
  }
  if (!warning.empty()) plan.warn(op, fmt::format("{} {}", subject, warning));
  plan.note(op, fmt::format("{} ({})", info(op.code()).operand_name(slot), how),
            to_string(table.shape()), to_string(dims));
  planned.push_back(
      {.axes = axes, .sizes = sizes, .how = how, .make = made_once(op, subject, std::move(make))});
  plan.revise(op).operands[slot] = planned.back().make;
}

}  // namespace shaper::resize
