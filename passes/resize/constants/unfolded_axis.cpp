// An unfold, whose windows a gather lists.

#include "passes/resize/constants/index_tables.h"

namespace shaper::resize {
namespace {

using tables::Expression;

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

}  // namespace

bool relate_unfolded_axis(SizeSystem& system, const Address& address,
                          const std::vector<tables::TracedTable>& terms, const SizeOf& size_of) {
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
  for (const tables::TracedTable& term : terms) sized.emplace_back(term, size_of);
  system.relate<UnfoldedAxis>(address, std::move(sized), std::move(directions));
  return true;
}

}  // namespace shaper::resize
