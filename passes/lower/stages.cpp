#include "passes/lower/stages.h"

namespace shaper::lower {
namespace {

bool is_in_the_way(const Target& target, Operator op) {
  return any_within(op, [&](Operator each) {
    const auto worst = target.obstacle(each);
    return worst && worst->severity != Severity::slow;
  });
}

bool is_tried_on(const Lowering& row, Lowering::Kind stage, Operator op) {
  return row.kind == stage && std::ranges::count(row.roots, op.code()) > 0;
}

bool has_variable(Operator op) {
  return std::ranges::any_of(op.operands(), [](Tensor each) { return each.value().is_variable(); });
}

bool apply_staged(Editor& editor, const Lowering& row, Operator op, Meter& meter, Ledger& ledger) {
  Patch patch(editor, op, Purpose::required);
  std::string reason;
  if (!try_to_build(row.build, patch, op, &reason)) {
    note_reason(op, std::move(reason), ledger);
    return false;
  }
  if (has_variable(op)) ledger.restarted.push_back(describe(op.module(), op.ref()));
  meter.start(op);
  editor.apply(patch);
  editor.sweep_released();
  Cost& cost = ledger.costs[row.name];
  meter.stop(cost);
  cost.macs = 0;  // The work is the same, however often it stands in the file.
  return true;
}

}  // namespace

bool needs_stage(const Module& module, const Target& target, Lowering::Kind stage) {
  std::vector<OpCode> roots;
  for (const Lowering& row : all_lowerings()) {
    if (row.kind == stage) std::ranges::copy(row.roots, std::back_inserter(roots));
  }
  return std::ranges::any_of(module.graph_ids(), [&](GraphId graph) {
    return std::ranges::any_of(module[graph].schedule(), [&](NodeId node) {
      const Operator op(module, {graph, node});
      return std::ranges::count(roots, op.code()) > 0 && is_in_the_way(target, op);
    });
  });
}

std::vector<size_t> step_stage(Editor& editor, Lowering::Kind stage, Ledger& ledger,
                               const Listener& listener) {
  const Module& module = editor.module();
  const auto rows = all_lowerings();
  std::vector<size_t> counts(rows.size());
  Meter meter(module);
  for (const GraphId graph : editor.inference().calls().callers_first()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      for (size_t row = 0; row < rows.size() && !op.node().erased; ++row) {
        if (!is_tried_on(rows[row], stage, op) || !is_in_the_way(editor.target(), op)) continue;
        const std::string before = listener.trace ? describe(module, op.ref()) : "";
        if (!apply_staged(editor, rows[row], op, meter, ledger)) continue;
        ++counts[row];
        if (listener.trace) listener.trace(fmt::format("{} lowered {}", rows[row].name, before));
      }
    }
    if (std::ranges::max(counts) > 0) break;
  }
  return counts;
}

}  // namespace shaper::lower
