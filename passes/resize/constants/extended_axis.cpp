// A padding that repeats, mirrors or wraps, and is written as a gather.

#include "passes/resize/constants/index_tables.h"
#include "passes/resize/solver/padding_relation.h"

namespace shaper::resize {
namespace {

using tables::Expression;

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

}  // namespace

bool relate_extended_axis(SizeSystem& system, const Address& address,
                          const tables::TracedTable& table, const SizeOf& size_of) {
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

}  // namespace shaper::resize
