#include "passes/resize/constants/index_tables.h"

#include "passes/resize/constants/making.h"

namespace shaper::resize {

using tables::Expression;
using tables::TracedTable;

SizedTable::SizedTable(const TracedTable& table, const SizeOf& size_of)
    : reader(table.reader), slot(table.slot), column(table.column) {
  for (size_t axis = 0; axis < table.block.axes.size(); ++axis)
    sizes.push_back(size_of(reader, slot, axis));
}

void SizedTable::plan(SizeSystem& system, Plan& plan, std::string_view how,
                      Expression elements) const {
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
    relate_resampled_axis(system, address, along, std::move(*found), size_of);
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
    return relate_unfolded_axis(system, address, terms, size_of);
  if (tables::is_uniform(table.block.values) || is_window_of_sum(table)) return false;
  return relate_resampling(system, address, table, size_of) ||
         relate_extended_axis(system, address, table, size_of);
}

}  // namespace shaper::resize
