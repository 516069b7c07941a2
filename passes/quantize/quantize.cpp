#include "passes/quantize/quantize.h"

#include "passes/edit/driver.h"
#include "passes/lower/lowering.h"
#include "passes/metadata/entries.h"
#include "passes/quantize/integer_graph.h"
#include "passes/quantize/narrow_weights.h"
#include "passes/target/table.h"

namespace shaper::quantize {
namespace {

void for_each_operator(const Module& module, const auto& visit) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : std::vector(module[graph].schedule())) visit(Operator(module, {graph, node}));
  }
}

void require_mode(const Target& target, Precision mode) {
  // On a default target, the CPU runs what a delegate lacks.
  const Target judge = target.is_named() ? target : target.runtime();
  const std::vector<Precision>& modes = judge.table()->precisions;
  if (mode == Precision::float32 || std::ranges::count(modes, mode) > 0) return;
  std::vector<std::string_view> names;
  for (const Precision each : modes) names.push_back(name_of(each));
  fail("the target {} has no kernels for the mode {}\n  hint: it has {}{}", judge.name(), name_of(mode),
       fmt::join(names, ", "), target.is_named() ? "" : "; for another runtime, name it with --target");
}

/// Only a FULLY_CONNECTED takes a scale for each row, and blocks.
void turn_products_into_layers(Editor& editor, const Request& request) {
  const Module& module = editor.module();
  for_each_operator(module, [&](Operator op) {
    if (!op.is(OpCode::BATCH_MATMUL) || op.options<schema::BatchMatMulOptions>().adjoint_lhs() ||
        request.exception_for(op) != nullptr || request.mode == Precision::float16)
      return;
    Patch patch(editor, op, Purpose::optional);
    const auto reads_constant = [&](Patch& built, Operator product) {
      const Tensor right = product[Role::right];
      require(right.rank() == 2 && built.can_transpose(right, {1, 0}));
      lower::matmul_by_constant(built, product);
    };
    if (try_to_build(reads_constant, patch, op)) editor.apply(patch);
  });
}

}  // namespace

bool names_a_layer(const Module& module, const std::string& glob) {
  const Request request{.exceptions = {{.glob = glob}}};
  bool is_found = false;
  for_each_operator(module, [&](Operator op) { is_found = is_found || request.exception_for(op) != nullptr; });
  return is_found;
}

Outcome run(Editor& editor, const Request& request, const Listener& listener) {
  Module& module = editor.module();
  require_mode(editor.target(), request.mode);
  bool has_static_mode = needs_ranges(request.mode);
  for (const Request::Exception& each : request.exceptions) {
    require_mode(editor.target(), each.mode);
    has_static_mode |= needs_ranges(each.mode);
  }
  turn_products_into_layers(editor, request);

  Plan plan = make_plan(module, request);
  const Calibration calibration(module);
  Applier applier(editor);
  Outcome outcome;
  if (has_static_mode)
    outcome.float_operators = make_integer_graphs(applier, plan, request, calibration, listener);
  narrow_weights(applier, plan, calibration, listener);
  applier.pass_names_on();
  drop_metadata(module, calibration_name);
  editor.finish(listener);
  for (Item& item : plan) outcome.weights.push_back(std::move(item.outcome));
  return outcome;
}

}  // namespace shaper::quantize
