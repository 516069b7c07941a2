#include "passes/resize/constants/index_tables.h"

#include "ir/support/zip.h"
#include "passes/resize/constants/making.h"
#include "passes/resize/solver/padding_relation.h"
#include "passes/resize/solver/resample_relation.h"

namespace shaper::resize {
namespace {

using tables::Expression;
using tables::TracedTable;

/// A table, and the sizes of all its axes.
struct SizedTable {
  SizedTable(const TracedTable& table, const IndexTables::SizeOf& size_of)
      : reader(table.reader), slot(table.slot), column(table.column) {
    for (size_t axis = 0; axis < table.block.axes.size(); ++axis)
      sizes.push_back(size_of(reader, slot, axis));
  }

  void plan(SizeSystem& system, Plan& plan, std::string_view how, Expression elements) const {
    if (plan.remakes(reader, slot)) return;
    Dims dims;
    for (const SizeId size : sizes) dims.push_back(system.solution(size).now);
    plan.note_operand(reader, slot, to_string(reader.operand(slot).shape()), to_string(dims), how);
    if (column) {
      const Expression here = Expression::index(dims.size() - 1);
      const Expression there = Expression::number(static_cast<double>(*column));
      elements = at_least_else(minimum(here, there), maximum(here, there), std::move(elements),
                               Expression::number(0));
    }
    tables::plan_table(plan, reader, slot, std::move(elements), dims);
  }

  Operator reader;
  size_t slot;
  std::optional<size_t> column;
  SizeIds sizes;
};

axes::Link index_link() { return {.kind = axes::Link::Kind::index}; }

/// What stands at `place`, which may lie outside an axis of `size` elements.
struct Extension {
  std::string_view name;
  Expression (*index)(const Expression& place, const Expression& size);
};

constexpr std::array extensions{
    Extension{"repeated edges", [](const Expression& place,
                                   const Expression& size) { return clamped(place, 0, size - 1); }},
    Extension{"mirrored edges",
              [](const Expression& place, const Expression& size) {
                return minimum(maximum(place, place * -1), (size - 1) * 2 - place);
              }},
    Extension{"wrapped edges", [](const Expression& place, const Expression& size) {
                return at_least_else(
                    place, size, place - size,
                    at_least_else(place, Expression::number(0), place, place + size));
              }}};

/// The whole axis, and some more elements at its ends.
class ExtendedAxis : public PaddingRelation {
 public:
  ExtendedAxis(const Address& address, SizedTable table, size_t axis, const Extension& extension,
               int64_t before)
      : PaddingRelation(address.op, {.kind = axes::Link::Kind::pad, .start = before}, address.axis,
                        table.sizes[axis]),
        table_(std::move(table)),
        axis_(axis),
        extension_(extension) {}

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return derive_operand(system);
    if (!system.follows(from())) return system.keep(to(), op, from());
    if (system.known(to()) == nullptr) decide(system, Step::certain);
  }

  void record(SizeSystem& system, Plan& plan) override {
    if (!system.changes(from())) return;
    const SizeReading reading = chosen(system).value_or(fixed(system));
    adopt(system, reading);
    const Dim size = system.known(from())->now;
    const Dim front = system.now(reading.start);
    const Dim widest = max(front, system.now(reading.size) - size - front);
    if (&extension_ != extensions.data() && proven(at_most(size, widest))) {
      refuse(op, "it pads by {}, which needs a longer axis than {}", to_string(widest),
             to_string(size));
    }
    table_.plan(
        system, plan, extension_.name,
        extension_.index(Expression::index(axis_) - Expression::of(front), Expression::of(size)));
  }

 private:
  SizeReadings readings(SizeSystem& system) const override {
    return fixed_or_filling(system, false);
  }

  SizedTable table_;
  size_t axis_;
  const Extension& extension_;
};

bool relate_extension(SizeSystem& system, const Address& address, const TracedTable& table,
                      const IndexTables::SizeOf& size_of) {
  constexpr int64_t widest = 256;
  const size_t axis = table.axes[0].first;
  const Dim size = system.old(address.axis);
  const int64_t added = std::ssize(table.block.values) - size.offset();
  // A plain list of the axis needs no help.
  if (added == 0 && table.reader == address.op) return false;
  for (int64_t before = 0; before <= std::min(added, widest); ++before) {
    for (const Extension& extension : extensions) {
      const Expression place = Expression::index(axis) - static_cast<double>(before);
      if (!reproduces(extension.index(place, Expression::of(size)), table.block)) continue;
      system.relate<ExtendedAxis>(address, SizedTable(table, size_of), axis, extension, before);
      return true;
    }
  }
  return false;
}

/// `a*i + b*j`, in one table or as the sum of two: one axis goes through a window, and the other
/// moves that.
class UnfoldedAxis : public Relation {
 public:
  struct Direction {
    size_t table;
    size_t axis;
    int64_t step;
  };
  using Directions = std::vector<Direction>;

  UnfoldedAxis(const Address& address, std::vector<SizedTable> tables, Directions directions)
      : Relation(address.op, {address.axis, tables[directions[0].table].sizes[directions[0].axis],
                              tables[directions[1].table].sizes[directions[1].axis]}),
        tables_(std::move(tables)),
        directions_(std::move(directions)) {}

  /// What one of the tables holds.
  static Expression places_in(size_t table, const Directions& directions) {
    Expression place = Expression::number(0);
    for (const Direction& each : directions) {
      if (each.table == table)
        place = std::move(place) + Expression::index(each.axis) * static_cast<double>(each.step);
    }
    return place;
  }

  void propagate(SizeSystem& system) override {
    if (system.known(sizes[0]) == nullptr) return;
    for (const size_t moving : {size_t{0}, size_t{1}}) {
      const SizeId window = sizes[2 - moving];
      if (system.known(window) != nullptr && !system.follows(window)) slide(system, moving);
    }
  }

  void decide(SizeSystem& system, Step step) override {
    if (!system.follows(sizes[0])) return Relation::decide(system, step);
    if (step == Step::certain) return;
    for (const size_t moving : {size_t{0}, size_t{1}}) {
      if (system.follows(sizes[1 + moving])) return system.keep(sizes[2 - moving], op);
    }
    std::vector<Reading> readings;
    for (const size_t window : {size_t{0}, size_t{1}}) {
      const std::string taps = to_string(system.old(sizes[1 + window]));
      readings.push_back({.name = window == 0 ? "first" : "second",
                          .meaning = fmt::format("the window has {} elements", taps),
                          .outcome = system.changes(sizes[0]) ? std::to_string(window) : ""});
    }
    const Doubt doubt{
        .topic = "unfold",
        .op = op,
        .text = fmt::format("its indices {} list windows",
                            describe_with_shape(op, tables_[0].reader.operand(tables_[0].slot))),
        .yields_to_weights = true};
    system.keep(sizes[1 + system.questions().ask(doubt, readings)], op);
  }

  void record(SizeSystem& system, Plan& plan) override {
    for (const size_t nth : {size_t{0}, size_t{1}}) {
      const size_t table = directions_[nth].table;
      if (system.changes(sizes[1 + nth]))
        tables_[table].plan(system, plan, "windows", places_in(table, directions_));
    }
  }

 private:
  void slide(SizeSystem& system, size_t moving) const {
    const Length& input = *system.known(sizes[0]);
    const Dim span = (system.old(sizes[2 - moving]) - 1) * directions_[1 - moving].step + 1;
    const auto places = [&](Dim size) {
      return floor_div(size - span, directions_[moving].step) + 1;
    };
    const Dim old = system.old(sizes[1 + moving]);
    const Dim formula = places(input.formula) + old - places(input.old);
    if (system.follows(sizes[1 + moving]) || system.known(sizes[1 + moving]) == nullptr ||
        input.changes)
      system.set(sizes[1 + moving], system.lengths().plain(old, formula, &input), op);
  }

  std::vector<SizedTable> tables_;
  Directions directions_;
};

/// A gather of windows is exported as their starts, plus a range that is padded to a column.
bool is_window_of_sum(const TracedTable& term) { return term.reader.is(OpCode::PAD); }

bool relate_windows_of(SizeSystem& system, const Address& address,
                       const std::vector<TracedTable>& terms, const IndexTables::SizeOf& size_of) {
  UnfoldedAxis::Directions directions;
  std::set<size_t> index_axes;
  Dim left_over = system.old(address.axis) - 1;
  for (size_t nth = 0; nth < terms.size(); ++nth) {
    const tables::Block& block = terms[nth].block;
    for (const auto& [axis, index_axis] : terms[nth].axes) {
      const double step = block.values[block.stride(axis)];
      if (step < 1) return false;
      directions.push_back({.table = nth, .axis = axis, .step = static_cast<int64_t>(step)});
      index_axes.insert(index_axis);
    }
    if (!reproduces(UnfoldedAxis::places_in(nth, directions), block)) return false;
    left_over = left_over - static_cast<int64_t>(block.values.back());
  }
  // No further window would have fitted.
  if (directions.size() != 2 || index_axes.size() != 2 ||
      !proven(at_most(left_over + 1, std::max(directions[0].step, directions[1].step))))
    return false;
  if (is_window_of_sum(terms.back())) std::ranges::reverse(directions);
  std::vector<SizedTable> sized;
  sized.reserve(terms.size());
  for (const TracedTable& term : terms) sized.emplace_back(term, size_of);
  system.relate<UnfoldedAxis>(address, std::move(sized), std::move(directions));
  return true;
}

class ResampledAxis : public ResampleRelation {
 public:
  ResampledAxis(const Address& address, SizeId to, tables::GatheredResampling found,
                const IndexTables::SizeOf& size_of)
      : ResampleRelation(
            address.op, index_link(), address.axis, to,
            found.methods[0].sampling->alignment == tables::Sampling::Alignment::corners),
        found_(std::move(found)) {
    for (const auto& table : found_.tables) tables_.emplace_back(table.traced, size_of);
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Length& input = system.solution(from());
    const Length& result = system.solution(to());
    if (!input.changes && !result.changes) return;
    const auto [method, step] = choose_method(system, input, result);
    for (size_t i = 0; i < tables_.size(); ++i) {
      if (!method->taps[i]) continue;
      const auto& [traced, holds_weights] = found_.tables[i];
      const tables::Tap tap = taps_of(*method->sampling, traced.axes[0].first,
                                      Expression::of(input.now), step)[*method->taps[i]];
      tables_[i].plan(system, plan, method->sampling->name, holds_weights ? tap.weight : tap.index);
    }
  }

 private:
  using Way = std::pair<const tables::GatheredResampling::Method*, Expression>;

  /// With a scale factor, PyTorch steps by that, and not by the ratio of the rounded sizes.
  Way choose_method(SizeSystem& system, const Length& input, const Length& result) const {
    const bool keeps_ratio = input.now * result.old == result.now * input.old;
    const bool may_keep_factor =
        !keeps_ratio &&
        (result.now == floor_div(input.now * result.old, input.old) ||
         result.now == ceil_div(input.now * result.old, input.old)) &&
        (proven(divides(input.old, 2 * result.old)) || proven(divides(result.old, input.old)));
    std::vector<Way> ways;
    std::vector<Reading> readings;
    for (const auto& method : found_.methods) {
      const tables::Sampling& sampling = *method.sampling;
      const bool aligns = sampling.alignment == tables::Sampling::Alignment::corners;
      for (const bool by_factor : {false, true}) {
        if (by_factor ? aligns || !may_keep_factor : method.keeps_step && !keeps_ratio) continue;
        const Dim Length::* size = by_factor ? &Length::old : &Length::now;
        const Expression step =
            sampling_step(sampling, Expression::of(input.*size), Expression::of(result.*size));
        ways.emplace_back(&method, step);
        Reading& reading = readings.emplace_back(
            Reading{.name = fmt::format("{}{}", sampling.name, by_factor ? "_factor" : ""),
                    .meaning = fmt::format("{}, {}", sampling.meaning,
                                           by_factor ? "by a scale factor" : "to a size")});
        if (!keeps_ratio || aligns)
          reading.outcome = outcome_of(ways.back(), input, result, reading);
      }
    }
    if (ways.empty()) {
      refuse(op, "its weights hold only for resampling {} elements to {}, or in that ratio",
             to_string(input.old), to_string(result.old));
    }
    const Doubt doubt{
        .topic = "sampling",
        .op = op,
        .text = fmt::format("its indices {} resample {} elements to {}, and now {} to {}",
                            describe_with_shape(op, tables_[0].reader.operand(tables_[0].slot)),
                            to_string(input.old), to_string(result.old), to_string(input.now),
                            to_string(result.now)),
        .is_guess = ways[0].first->keeps_step && !keeps_ratio,
        .names_sizes = true};
    return ways[system.questions().ask(doubt, readings)];
  }

  static std::string outcome_of(const Way& way, const Length& input, const Length& result,
                                const Reading& reading) {
    constexpr int64_t most_compared = int64_t{1} << 20;
    if (!input.now.is_number() || result.now.number().value_or(max_size) > most_compared)
      return reading.name;
    uint32_t checksum = 0;
    for (const auto& tap :
         taps_of(*way.first->sampling, 0, Expression::of(input.now), way.second)) {
      const auto terms =
          (tap.index + tap.weight).evaluate({static_cast<size_t>(result.now.offset())});
      checksum = checksum_of(bytes_of(terms), checksum);
    }
    return std::to_string(checksum);
  }

  tables::GatheredResampling found_;
  std::vector<SizedTable> tables_;
};

}  // namespace

bool IndexTables::relate_resampling(SizeSystem& system, const Address& address,
                                    const TracedTable& table, const SizeOf& size_of) {
  const size_t count = table.block.values.size();
  const Operator op = address.op;
  if (count < 3 || !op[Role::input]) return false;
  const SizeId along = size_of(table.reader, table.slot, table.axes[0].first);
  const int64_t axis =
      address.column ? static_cast<int64_t>(*address.column) : op.node().options.scalar("axis");
  const auto [known, is_new] = resamplings_.try_emplace({op[Role::input].ref(), axis, count});
  if (is_new) {
    auto found =
        tables::find_gathered_resampling(address, system.old(address.axis).offset(), count);
    if (!found) return false;
    known->second = along;
    system.mark_stated(along);
    system.relate<ResampledAxis>(address, along, std::move(*found), size_of);
  }
  if (known->second) system.tie(known->second, along);
  return static_cast<bool>(known->second);
}

bool IndexTables::relate(SizeSystem& system, const Address& address, const SizeOf& size_of) {
  const bool gathers = address.op.is(OpCode::GATHER) || address.op.is(OpCode::GATHER_ND);
  if (!gathers || !system.old(address.axis).is_number()) return false;
  const auto terms = tables::trace_terms(address.op, address.slot, address.column);
  if (terms.empty()) return false;
  const TracedTable& table = terms[0];
  if (terms.size() > 1 || table.axes.size() != 1)
    return relate_windows_of(system, address, terms, size_of);
  if (tables::is_uniform(table.block.values) || is_window_of_sum(table)) return false;
  return relate_resampling(system, address, table, size_of) ||
         relate_extension(system, address, table, size_of);
}

}  // namespace shaper::resize
