#include "passes/resize/constants/scalar_readings.h"
#include "passes/resize/constants/size_functions.h"
#include "passes/resize/constants/surroundings.h"

#include <numbers>

namespace shaper::resize {
namespace {

using enum OpCode;
using tables::Block;
using tables::Expression;
using tables::KnownSize;
using tables::SizeMatch;

double old_number(Dim size) { return static_cast<double>(size.offset()); }

/// The axes of a tensor that change, their parts, and the area that they span.
void add_changed(Lengths& lengths, const LengthList& axes,
                 const std::function<void(const Length*)>& add) {
  LengthList changed;
  for (const Length* axis : axes) {
    if (!axis->changes) continue;
    changed.push_back(axis);
    add(axis);
  }
  if (changed.size() > 1) add(lengths.product(changed));
}

/// `n` or `1/n`.
bool is_direct(const tables::SizeFunction& function) {
  return function.scale == 1 && function.less == 0 && std::abs(function.power) == 1;
}

KnownSize as_known(const Length& length) {
  return {.old = old_number(length.old),
          .now = Expression::of(length.now),
          .changes = length.now != length.old,
          .label = length.name()};
}

}  // namespace

std::string text_of(std::span<const double> numbers) {
  constexpr size_t most_shown = 4;
  if (tables::is_uniform(numbers)) return fmt::format("{:.6g}", numbers[0]);
  return fmt::format("[{:.6g}{}]", fmt::join(numbers | std::views::take(most_shown), ","),
                     numbers.size() > most_shown ? ",..." : "");
}

/// Of one constant at one operator.
class ScalarReader::Study {
 public:
  Study(const ScalarReader& reader, Operator op, std::optional<size_t> slot, Block& block)
      : reader_(reader), op_(op), slot_(slot), block_(block), numbers_(telling_numbers(block)) {
    for (const Tensor operand : op.operands()) {
      if (!data_ && operand && !(slot && operand == op.operand(*slot))) data_ = operand;
    }
    divides_ = (op.is(DIV) || op.is(FLOOR_DIV)) && slot == 1;
    if (tables::is_uniform(block.values) && (!slot || op.is(MUL) || divides_))
      counts_ = counts_around(reader.sizes_, op, data_);
  }

  std::optional<ScalarReading> run() {
    if (numbers_.empty()) return std::nullopt;
    if (auto mean = as_mean()) return mean;
    std::vector<SizeMatch> matches = matches_of_counts();
    const bool is_explained = std::ranges::any_of(counts_, [&](const TermCount& count) {
      return count.old == count.now && is_scale_for(count.old);
    });
    if (matches.empty() && is_explained) return std::nullopt;
    bool is_likely = !matches.empty() && !is_explained;
    if (matches.empty()) {
      matches = matches_of_sizes();
      is_likely = !matches.empty() && is_likely_size(matches[0]);
    }
    if (matches.empty()) matches = matches_of_aspect();
    // Whatever scales a sum may hide the number of its terms.
    if (const TermCount* sum = scaled_sum(); sum != nullptr && !is_explained) {
      const double share = 1 / std::abs(factor() * old_number(sum->old));
      const bool is_multiple =
          share > 1.5 && is_factor(1 / (std::round(share) * old_number(sum->old)));
      if (is_multiple || sum->kind == TermCount::Kind::sum) {
        const Expression ratio = Expression::of(sum->old) / Expression::of(sum->now);
        matches.push_back({.name = "mean",
                           .meaning = "it has a factor 1/n, for the n terms of the sum",
                           .expression = divides_ ? stored() / ratio : stored() * ratio});
        is_likely |= is_multiple && matches.size() == 1;
      }
    }
    return matches.empty() ? std::nullopt : ask(std::move(matches), is_likely);
  }

 private:
  [[nodiscard]] Expression stored() const {
    return Expression::numbers(block_.counts, block_.values);
  }
  [[nodiscard]] double factor() const { return divides_ ? 1 / block_.values[0] : block_.values[0]; }
  [[nodiscard]] bool is(double number) const {
    return numbers_.size() == 1 && block_.precision.matches(numbers_[0], number);
  }
  [[nodiscard]] bool is_factor(double number) const { return is(divides_ ? 1 / number : number); }
  [[nodiscard]] bool is_among(std::initializer_list<double> numbers) const {
    return std::ranges::any_of(numbers, [&](double each) { return is(each) || is(1 / each); });
  }
  /// Networks are full of these.
  [[nodiscard]] bool is_commonplace() const {
    constexpr auto usual =
        std::to_array<double>({2, 3, 4, 5, 6, 8, 10, 100, 1e3, 1e4, 1e5, 1e6, std::numbers::sqrt2});
    return std::ranges::all_of(numbers_, [&](double stored) {
      return std::ranges::any_of(usual, [&](double each) {
        return block_.precision.matches(stored, each) || block_.precision.matches(stored, 1 / each);
      });
    });
  }
  [[nodiscard]] bool is_pixel_scale() const { return is_among({255, 127.5}); }
  [[nodiscard]] bool is_scale_for(Dim count) const {
    const double n = old_number(count);
    return count.is_number() &&
           (is_factor(1 / n) || is_factor(1 / (n - 1)) || is_factor(n / (n - 1)) ||
            is_factor(1 / std::sqrt(n)) || is_factor(std::pow(n, -0.25)));
  }

  [[nodiscard]] ScalarReading reading_of(Expression elements) const {
    ScalarReading reading{.elements = std::move(elements)};
    if (reading.elements.contains(Expression::Kind::formula)) return reading;
    reading.values = reading.elements.evaluate(block_.counts);
    reading.outcome = text_of(*reading.values);
    return reading;
  }

  [[nodiscard]] const TermCount* scaled_sum() const {
    const auto found =
        std::ranges::find_if(counts_ | std::views::reverse, [](const TermCount& count) {
          return count.is_scaled_after && count.kind != TermCount::Kind::mean &&
                 count.old.is_number() && count.old != count.now;
        });
    return found.base() == counts_.begin() ? nullptr : &*found;
  }

  /// `1/n` or `1/(n-1)` just after a sum of `n` terms, or `n/(n-1)` after their mean, proves
  /// itself. Where the encoding cannot tell the first two apart, the first is likelier.
  [[nodiscard]] std::optional<ScalarReading> as_mean() const {
    for (const TermCount& count : counts_) {
      if (!count.is_scaled_after || count.kind == TermCount::Kind::product ||
          !count.old.is_number() || count.old == count.now)
        continue;
      const bool is_sum = count.kind == TermCount::Kind::sum;
      for (const int64_t less : {0, 1}) {
        if (!is_factor((is_sum ? 1 : old_number(count.old)) / old_number(count.old - less)))
          continue;
        const Expression above = Expression::of(is_sum ? 1 : count.now);
        const Expression below = Expression::of(count.now - less);
        ScalarReading reading =
            reading_of((divides_ ? below / above : above / below) * std::copysign(1.0, factor()));
        if (!reading.values) reading.outcome = "a formula of " + to_string(count.now);
        reading.is_mean = true;
        return reading;
      }
    }
    return std::nullopt;
  }

  /// Those that shrink what is added up.
  [[nodiscard]] std::vector<SizeMatch> matches_of_counts() const {
    std::vector<KnownSize> known;
    for (const TermCount& count : counts_) {
      if (!count.old.is_number() || count.old == count.now) continue;
      known.push_back({.old = old_number(count.old),
                       .now = Expression::of(count.now),
                       .changes = true,
                       .label = "follow"});
    }
    std::vector<SizeMatch> matches = match_sizes(block_, known);
    std::erase_if(matches, [&](const SizeMatch& match) {
      return match.function->scale != 1 || (match.function->power < 0) == divides_;
    });
    return matches;
  }

  /// Whether something other than a size that changes accounts for it.
  [[nodiscard]] bool has_other_cause() const {
    if (is_among({3, 6}) && is_beside_relu6(op_, data_)) return true;
    if (lineage_.input && (is_pixel_scale() || (is_among({128, 256}) &&
                                                std::ranges::count(lineage_.input.dims(), 3) > 0)))
      return true;
    // The ranks of the bins of a distribution.
    if (numbers_.size() > 1 && block_.values[0] == 0 && std::ranges::is_sorted(block_.values) &&
        block_.values.back() == static_cast<double>(block_.values.size() - 1))
      return true;
    // As for the width of an embedding or a head, or the frequencies along that.
    const LengthList axes = reader_.sizes_.lengths(data_);
    if ((!op_.is(MUL) && !divides_) || axes.empty() || axes.back()->follows ||
        lineage_.has_positions)
      return false;
    const double width = old_number(axes.back()->old);
    constexpr size_t rank_with_heads = 4;
    return (is_factor(std::sqrt(width)) && lineage_.is_looked_up) ||
           (is_factor(1 / std::sqrt(width)) && axes.size() >= rank_with_heads) ||
           (reader_.sizes_.is_fixed(data_) && is_among({width}));
  }

  /// Whether it takes the places in a map back to those in the input.
  [[nodiscard]] bool is_stride() const {
    return op_.is(MUL) && std::ranges::any_of(lineage_.lengths, [&](const Length* length) {
             return length->root != nullptr && length->old.is_number() &&
                    length->kind == Length::Kind::plain &&
                    is(std::exp2(std::round(
                        std::log2(old_number(length->root->old) / old_number(length->old)))));
           });
  }

  /// The sizes in the data's lineage and of its entry's inputs. That of its own coordinate comes
  /// first.
  [[nodiscard]] std::vector<KnownSize> near_sizes() const {
    std::vector<KnownSize> known;
    LengthList lengths = lineage_.lengths;
    GraphId entry = op_.ref().graph;
    Directory& directory = op_.module().directory();
    while (directory.first_caller(entry).node) entry = directory.first_caller(entry).graph;
    for (const SizeSystem::Given& each : reader_.given_) {
      const GraphId graph = each.input.ref().graph;
      if (graph == entry || graph == op_.ref().graph)
        lengths.push_back(&reader_.sizes_.system().solution(each.size));
    }
    for (const Length* length : lengths) {
      if (!length->old.is_number()) continue;
      KnownSize size = as_known(*length);
      const auto given = std::ranges::find_if(reader_.given_, [&](const SizeSystem::Given& each) {
        return reader_.sizes_.system().known(each.size) == length;
      });
      if (length->root != nullptr) size.order = length->input_axis;
      if (given != reader_.given_.end()) size.order = given->axis;
      const bool is_known = std::ranges::any_of(known, [&](const KnownSize& other) {
        return other.old == size.old && other.now == size.now && other.order == size.order;
      });
      if (!is_known) known.push_back(std::move(size));
    }
    if (lineage_.is_even_column) {
      std::ranges::stable_sort(known, [&](const KnownSize& a, const KnownSize& b) {
        return *lineage_.is_even_column ? a.order > b.order
                                        : a.order.value_or(SIZE_MAX) < b.order.value_or(SIZE_MAX);
      });
    }
    return known;
  }

  /// A converter makes one number of `(w, h, w, h)` for a square.
  void spread_over_coordinates() {
    if (block_.values.size() != 1 || !lineage_.has_positions || !op_.has(Trait::elementwise))
      return;
    const LengthList axes = reader_.sizes_.lengths(op_.result());
    for (size_t axis = axes.size(); axis-- > 0;) {
      if (axes[axis]->follows || (axes[axis]->old != 2 && axes[axis]->old != 4)) continue;
      block_.counts.assign(axes.size(), 1);
      block_.counts[axis] = static_cast<size_t>(axes[axis]->old.offset());
      block_.values.resize(block_.counts[axis], block_.values[0]);
      return;
    }
  }

  std::vector<SizeMatch> matches_of_sizes() {
    std::vector<KnownSize> far;
    for (const double number : numbers_) {
      for (const Length* length : reader_.sizes_giving(number, block_.precision))
        far.push_back(as_known(*length));
    }
    if (far.empty()) return {};
    lineage_ = lineage_of(reader_.sizes_, data_ ? data_ : op_.result());
    if (slot_) {
      const LengthList own = reader_.sizes_.operand_lengths(op_, *slot_);
      is_fill_ = any_changes(own);
      lineage_.lengths.insert(lineage_.lengths.begin(), own.rbegin(), own.rend());
    }
    if (has_other_cause() || (is_among({2}) && !lineage_.has_positions)) return {};
    spread_over_coordinates();
    const std::vector<KnownSize> near = near_sizes();
    has_equal_sides_ = std::ranges::any_of(near, [&](const KnownSize& size) {
      return size.changes && size.order && std::ranges::any_of(near, [&](const KnownSize& other) {
               return other.old == size.old && other.order && other.order != size.order;
             });
    });
    std::vector<SizeMatch> matches = match_sizes(block_, near);
    near_matches_ = matches.size();
    if (!is_commonplace() && numbers_.size() == 1)
      std::ranges::move(match_sizes(block_, far), std::back_inserter(matches));
    const bool is_a_stride = is_stride();
    std::erase_if(matches, [&](const SizeMatch& match) {
      const tables::SizeFunction& function = *match.function;
      return ((is_a_stride || is_among({2})) && !is_direct(function)) ||
             ((is_commonplace() || numbers_.size() > 2) &&
              (function.scale != 1 || function.power == 0.5));
    });
    return matches;
  }

  /// One side of an image over the other.
  [[nodiscard]] std::vector<SizeMatch> matches_of_aspect() const {
    if (block_.values.size() != 1 || block_.precision.is_exact() || is_commonplace()) return {};
    static constexpr int64_t most_channels = 4;
    auto sides =
        reader_.given_ | std::views::filter([](const SizeSystem::Given& each) {
          return each.input.rank() == 4 && each.axis > 0 && each.old.number() > most_channels;
        });
    for (const SizeSystem::Given& above : sides) {
      for (const SizeSystem::Given& below : sides) {
        if (above.input != below.input || above.axis != below.axis + 1) continue;
        const double ratio = old_number(above.old) / old_number(below.old);
        if (!is_among({ratio})) continue;
        const Expression now = Expression::of(above.value) / Expression::of(below.value);
        const Expression sign = Expression::number(std::copysign(1.0, block_.values[0]));
        return {{.name = "aspect",
                 .meaning = fmt::format("it is the ratio of the sides {} and {}",
                                        to_string(above.old), to_string(below.old)),
                 .expression = is(ratio) ? sign * now : sign / now}};
      }
    }
    return {};
  }

  [[nodiscard]] bool is_likely_size(const SizeMatch& match) const {
    if (is_stride() || (is_pixel_scale() && !lineage_.has_positions)) return false;
    const Dims dims = data_.dims();
    if (!dims.empty() && !reader_.sizes_.lengths(data_).back()->follows &&
        is_among({std::sqrt(old_number(dims.back()))}))
      return false;
    // A power of 2 is some function of some size in most networks.
    const double exponent = std::log2(numbers_[0]);
    if (exponent == std::round(exponent) && (near_matches_ == 0 || !is_direct(*match.function)))
      return false;
    const bool normalises = (op_.is(MUL) && match.function->power < 0) || divides_;
    return !is_commonplace() ||
           (normalises && (is_fill_ || (lineage_.has_positions && !is_among({2}))));
  }

  [[nodiscard]] std::optional<ScalarReading> ask(std::vector<SizeMatch> matches,
                                                 bool is_likely) const {
    constexpr size_t most_matches = 4;
    std::vector<std::optional<ScalarReading>> ways;
    std::vector<Reading> readings;
    std::map<std::string, size_t> named;
    for (SizeMatch& match : matches) {
      const bool is_twin = std::ranges::any_of(
          ways, [&](const auto& way) { return way->elements == match.expression; });
      if (ways.size() == most_matches || (is_twin && named.contains(match.name))) continue;
      ScalarReading& way = *ways.emplace_back(reading_of(std::move(match.expression)));
      way.is_mean = match.name == "mean" || !counts_.empty();
      const std::string name = numbered(match.name, named[match.name]++);
      readings.push_back(
          {.name = name,
           .meaning = way.values ? match.meaning + ": " + way.outcome : match.meaning,
           .outcome = way.values ? way.outcome : name});
      if (!way.values) way.outcome = "a formula";
    }
    const std::string old = text_of(block_.values);
    readings.insert(is_likely ? readings.end() : readings.begin(),
                    {"keep", "it has nothing to do with the size", old});
    ways.emplace(is_likely ? ways.end() : ways.begin());
    const Doubt doubt{
        .topic = "number",
        .op = op_,
        .pattern = has_equal_sides_ ? fmt::format("{} {}", old, op_.ref().node.index()) : old,
        .text = fmt::format("its {} {} may be made of a size that changes",
                            slot_ ? "constant" : "option beta", old),
        .names_sizes = true};
    const size_t taken = reader_.sizes_.system().questions().ask(doubt, readings);
    return readings[taken].outcome == old ? std::nullopt : ways[taken];
  }

  const ScalarReader& reader_;
  Operator op_;
  std::optional<size_t> slot_;
  Block& block_;
  std::vector<double> numbers_;
  Tensor data_;
  bool divides_ = false;
  bool is_fill_ = false;  ///< It is repeated along an axis that changes.
  /// Two scalars of a square may be meant for different sides, and so share no question.
  bool has_equal_sides_ = false;
  size_t near_matches_ = 0;
  std::vector<TermCount> counts_;
  Lineage lineage_;
};

ScalarReader::ScalarReader(GraphSizes& sizes, const GivenList& given)
    : sizes_(sizes), given_(given) {
  std::map<int64_t, Dims> seen;
  const auto add = [&](const Length* length) {
    if (!length->old.is_number() || length->old == length->now || length->old.offset() < 2) return;
    Dims& nows = seen[length->old.offset()];
    if (std::ranges::count(nows, length->now) > 0) return;
    nows.push_back(length->now);
    for (const tables::SizeFunction& function : tables::size_functions())
      by_value_.emplace(function.at(old_number(length->old)), length);
  };
  // Layer after layer has the same sizes, which add nothing.
  Dims last;
  for (const GraphId id : sizes.graphs()) {
    for (const ValueId value : sizes.module()[id].value_ids()) {
      const LengthList axes = sizes.lengths({sizes.module(), {id, value}});
      Dims changes;
      for (const Length* axis : axes) {
        if (axis->changes) changes.insert(changes.end(), {axis->old, axis->now});
      }
      if (changes.empty() || changes == last) continue;
      add_changed(sizes.system().lengths(), axes, add);
      last = std::move(changes);
    }
  }
}

LengthList ScalarReader::sizes_giving(double number, tables::Precision precision) const {
  LengthList found;
  const double tolerance = precision.at(number);
  for (auto at = by_value_.lower_bound(number - tolerance);
       at != by_value_.end() && at->first <= number + tolerance; ++at) {
    if (std::ranges::count(found, at->second) == 0) found.push_back(at->second);
  }
  return found;
}

std::optional<ScalarReading> ScalarReader::read(Operator op, std::optional<size_t> slot,
                                                Block& block) {
  return Study(*this, op, slot, block).run();
}

}  // namespace shaper::resize
