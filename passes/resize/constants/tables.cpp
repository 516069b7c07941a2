#include "passes/resize/constants/tables.h"

#include <set>

#include "ir/support/format.h"
#include "ir/support/zip.h"
#include "ir/tensor/quantization.h"
#include "passes/analysis/layer_names.h"
#include "passes/analysis/lookups.h"
#include "passes/resize/constants/cutting.h"
#include "passes/resize/constants/making.h"

namespace shaper::resize {
namespace {

using tables::Fit;
using tables::Pattern;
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
    tables::Axis axis{.old = static_cast<size_t>(length.old.offset()),
                      .size = place,
                      .changes = length.changes,
                      .is_centred = length.is_centred};
    if (length.root != nullptr) axis.input_axis = length.input_axis;
    if (!std::ranges::all_of(length.parts, &Dim::is_number, &Length::old)) return axis;
    axis.kind = length.kind;
    for (const Length* part : length.parts) axis.parts.push_back(add(*part));
    return axis;
  }
};

/// Whether its name says that it is the first rows of a longer table.
bool is_rows_of_embedding(Tensor table) {
  constexpr std::array layers{"sparse.Embedding", "PositionalEmbedding", "position_embedding"};
  return std::ranges::any_of(layers,
                             [&](const char* layer) { return is_from_layer(table, layer); });
}

std::optional<Recipe> read_recipe(Tensor table, const tables::Axes& axes) {
  if (!table.is_plain_constant()) fail("is sparse or compressed, along an axis that changes");
  if (element_count(table.shape()) == 0) fail("is empty, along an axis that changes");
  const Quantization quantization(table.value());
  if (quantization.is_per_axis() &&
      (quantization.axis() >= axes.size() || axes[quantization.axis()].changes))
    return std::nullopt;
  auto block = tables::block_of(table);
  if (!block) return std::nullopt;
  block->axes = axes;
  auto recipe = tables::find_recipe(std::move(*block));
  // Rows that training has not reached may be equal.
  const bool is_cut = recipe && recipe->pieces.empty() &&
                      recipe->fits[0].pattern == Pattern::borders && is_rows_of_embedding(table);
  return is_cut ? std::nullopt : recipe;
}

/// The readings of a table at its new sizes.
class TableReadings {
 public:
  TableReadings(const Recipe& recipe, const Dims& sizes)
      : recipe_(recipe), leaves_(recipe.leaves()), sizes_(sizes) {}

  /// The name of the one to take.
  std::string choose(Questions& questions, Operator op, Tensor table) const {
    std::vector<Reading> readings = all();
    for (Reading& reading : readings) reading.fits = broken_limit(reading.name).empty();
    // Another reading is no likelier because the likely one cannot be carried out.
    if (!readings[0].fits)
      refuse(op, "{} {}", describe_constant(op, table), broken_limit(readings[0].name));
    if (readings.size() > 1) {
      for (Reading& reading : readings) reading.outcome = reading.fits ? outcome(reading.name) : "";
    }
    const Doubt doubt{.topic = leaves_.back()->fits[0].pattern == Pattern::grid ? "grid" : "table",
                      .op = op,
                      .pattern = patterns(readings[0].name),
                      .text = describe_constant(op, table) + " has data along an axis that changes",
                      .is_guess = is_guess(readings[0].name),
                      .names_sizes = patterns(readings[0].name) == "sizes"};
    std::string name = readings[questions.ask(doubt, readings)].name;
    if (const std::string drift = noticeable_drift(name); !drift.empty()) {
      questions.confirm(
          {.topic = "sinusoid", .op = op, .text = describe_constant(op, table) + drift}, "extend",
          "it goes on with the frequencies that fit best");
    }
    return name;
  }

  [[nodiscard]] std::string patterns(std::string_view reading) const {
    constexpr std::array by_pattern{
        "fill",     "sizes",     "range",   "mask", "relative positions",
        "sinusoid", "distances", "borders", "grid"};
    std::set<std::string_view> names;
    for (const Recipe* leaf : leaves_)
      names.insert(by_pattern.at(static_cast<size_t>(leaf->fit(reading).pattern)));
    return fmt::format("{}", fmt::join(names, ", "));
  }

 private:
  [[nodiscard]] Dim size_of(const Recipe& leaf, size_t axis) const {
    return sizes_[leaf.block.axes[axis].size];
  }

  [[nodiscard]] std::vector<Reading> all() const {
    std::set<size_t> normalised;
    for (const Recipe* leaf : leaves_) {
      if (leaf->fits[0].is_normalised)
        normalised.insert(tables::count_of(tables::old_counts(leaf->block.axes)));
    }
    std::vector<Reading> readings;
    for (const Recipe* leaf : leaves_) {
      if (leaf->fits.size() == 1 && leaf->fits[0].proof == tables::Proof::whole) continue;
      for (const Fit& fit : leaf->fits) {
        const bool is_disproved =
            normalised.size() > 1 && leaf->fits[0].is_normalised && !fit.is_normalised;
        if (!is_disproved && std::ranges::count(readings, fit.name, &Reading::name) == 0)
          readings.push_back({.name = fit.name, .meaning = fit.meaning});
      }
    }
    if (readings.empty()) readings.emplace_back();
    return readings;
  }

  [[nodiscard]] bool is_guess(std::string_view reading) const {
    return std::ranges::any_of(leaves_, [&](const Recipe* leaf) {
      const tables::Proof proof = leaf->fit(reading).proof;
      const auto may_grow = [&](size_t axis) {
        return !proven(
            at_most(size_of(*leaf, axis), static_cast<int64_t>(leaf->block.counts[axis])));
      };
      return proof == tables::Proof::none ||
             (proof == tables::Proof::if_smaller &&
              std::ranges::any_of(leaf->block.varying_axes(), may_grow));
    });
  }

  /// Empty if there is none.
  [[nodiscard]] std::string broken_limit(std::string_view reading) const {
    for (const Recipe* leaf : leaves_) {
      for (const tables::SizeLimit& limit : leaf->fit(reading).limits) {
        const Dim size = size_of(*leaf, limit.axis);
        if (limit.most && !proven(at_most(size, static_cast<int64_t>(*limit.most))))
          return fmt::format("holds values by distance, which cannot grow past {}", *limit.most);
        if (decide(at_least(size, static_cast<int64_t>(limit.least))) == Answer::no)
          return fmt::format("needs {} elements along an axis that would have {}", limit.least,
                             to_string(size));
      }
    }
    return {};
  }

  /// Tables that are small and quick to make are compared by their elements.
  [[nodiscard]] std::string outcome(const std::string& reading) const {
    constexpr int64_t most_compared = int64_t{1} << 20;
    if (leaves_.back()->fits[0].pattern == Pattern::grid || !is_static(sizes_) ||
        !proven(at_most(product(tables::new_dims(recipe_.block.axes, sizes_)), most_compared)))
      return reading;
    const std::vector<double> values = recipe_.evaluate(reading, sizes_);
    const std::vector<float> rounded(values.begin(), values.end());
    return std::to_string(checksum_of(bytes_of(rounded)));
  }

  /// Empty unless new rows of a sinusoid may be noticeably wrong.
  [[nodiscard]] std::string noticeable_drift(std::string_view reading) const {
    constexpr double noticeable = 1e-3;
    constexpr int64_t rows_if_dynamic = 2048;
    std::pair<double, int64_t> worst;
    for (const Recipe* leaf : leaves_) {
      for (const tables::Drift& drift : leaf->fit(reading).drifts) {
        const int64_t rows = size_of(*leaf, drift.axis).number().value_or(rows_if_dynamic);
        if (std::cmp_less_equal(rows, leaf->block.axes[drift.axis].old)) continue;
        const auto last = static_cast<double>(rows - 1);
        const double steepness = drift.is_cosine ? std::min(drift.frequency * last, 1.0) : 1;
        worst = std::max(worst, {drift.error * last * steepness, rows});
      }
    }
    if (worst.first <= noticeable) return {};
    return fmt::format(
        " is a sinusoid with imprecise frequencies: at {} rows it may be off by {:.2g}",
        worst.second, worst.first);
  }

  const Recipe& recipe_;
  std::vector<const Recipe*> leaves_;
  const Dims& sizes_;
};

/// The indices of an operator that takes rows of its table at positions which only a run can tell.
Tensor run_time_rows(Operator op, size_t slot) {
  const Lookup lookup = lookup_of(op);
  if (!lookup.indices || lookup.table != op.operand(slot) || lookup.axis != 0) return {};
  return is_constant(op.module(), lookup.indices.value()) ? Tensor{} : lookup.indices;
}

/// A mask for all pairs of positions is such a table: a step reads a few of its rows.
bool is_better_computed_by_row(const tables::Recipe& recipe, const tables::Axes& axes,
                               const Dims& dims) {
  constexpr int64_t most_stored = int64_t{1} << 16;
  return recipe.pieces.empty() && recipe.block.axes[0] == axes[0] &&
         std::ranges::count_if(axes, &tables::Axis::changes) > 1 &&
         !proven(at_most(product(dims), most_stored));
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

std::shared_ptr<const Tables::Finding> Tables::study(Tensor table, const tables::Axes& axes) {
  auto& known = findings_[table.ref()];
  for (const auto& finding : known) {
    if (finding->axes == axes) return finding;
  }
  Finding finding{.axes = axes};
  try {
    finding.recipe = read_recipe(table, axes);
  } catch (const Fault& fault) {
    finding.obstacle = fault.what();
  }
  return known.emplace_back(std::make_shared<const Finding>(std::move(finding)));
}

Tables::Maker Tables::plan_cut(Questions& questions, Operator op, Tensor table,
                               const LengthList& lengths, const Dims& dims) const {
  const std::string subject = describe_constant(op, table);
  if (cutting_ == Cutting::refused) refuse(op, "{} has data along an axis that changes", subject);
  const size_t axis = tables::axis_to_cut(op, table, lengths);
  if (!is_rows_of_embedding(table)) {
    questions.confirm(
        {.topic = "positions", .op = op, .text = subject + " follows no known formula"}, "cut",
        fmt::format("it is learned positions, of which the first {} stay", to_string(dims[axis])));
  }
  // A lookup needs no cut, and a cache that grows in steps may pass the table's end by a few rows.
  if (const Lookup lookup = lookup_of(op);
      lookup.table == table && lookup.axis == axis && !dims[axis].is_number())
    return [=](Patch& /*patch*/) { return table; };
  return [=](Patch& patch) { return tables::cut_table(patch, table, axis, dims[axis]); };
}

void Tables::plan(Plan& plan, Questions& questions, Operator op, size_t slot,
                  const LengthList& lengths) {
  const Tensor table = op.operand(slot);
  TableSizes all;
  tables::Axes axes;
  for (const Length* length : lengths) axes.push_back(all.add(*length));
  const Dims& sizes = all.now;
  std::vector<Planned>& planned = planned_[table.ref()];
  for (const Planned& other : planned) {
    if (other.axes != axes || other.sizes != sizes) continue;
    plan.revise(op).operands[slot] = other.make;
    return;
  }

  const auto finding = study(table, axes);
  const std::string subject = describe_constant(op, table);
  if (!finding->obstacle.empty()) refuse(op, "{} {}", subject, finding->obstacle);
  const Dims dims = tables::new_dims(axes, sizes);
  Maker make;
  std::string how = "cut";
  if (finding->recipe) {
    const TableReadings readings(*finding->recipe, sizes);
    const std::string reading = readings.choose(questions, op, table);
    how = readings.patterns(reading);
    if (run_time_rows(op, slot) && is_better_computed_by_row(*finding->recipe, axes, dims)) {
      plan.note_operand(op, slot, to_string(table.shape()),
                        "the rows that are read, computed at run time", how);
      const Maker rows = made_once(op, subject, [=](Patch& patch) {
        return tables::make_rows(patch, table, *finding->recipe, reading, sizes, dims,
                                 run_time_rows(op, slot));
      });
      plan.revise(op).replace = [=, result = plan.sizes(op.result())](Patch& patch) {
        const Tensor values = rows(patch);
        patch.become_reshape(op, values, patch.reshape_target(result));
      };
      return;
    }
    make = [=](Patch& patch) {
      return tables::make_table(patch, table, *finding->recipe, reading, sizes, dims);
    };
  } else {
    make = plan_cut(questions, op, table, lengths, dims);
  }
  plan.note_operand(op, slot, to_string(table.shape()), to_string(dims), how);
  planned.push_back(
      {.axes = axes, .sizes = sizes, .make = made_once(op, subject, std::move(make))});
  plan.revise(op).operands[slot] = planned.back().make;
}

}  // namespace shaper::resize
