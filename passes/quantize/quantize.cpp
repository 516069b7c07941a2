#include "passes/quantize/quantize.h"

#include "passes/edit/driver.h"
#include "passes/lower/lowering.h"
#include "passes/metadata/entries.h"
#include "passes/quantize/integer_graph.h"
#include "passes/quantize/narrow_weights.h"
#include "passes/target/table.h"

namespace shaper::quantize {
namespace {

void check_mode(const Target& target, Precision mode, const Listener& listener) {
  // On a default target, the CPU runs what a delegate lacks.
  const Target judge = target.is_named() ? target : target.runtime();
  const std::vector<Precision>& modes = judge.table()->precisions;
  if (!target.is_named() && std::ranges::count(judge.table()->slow_precisions, mode) > 0) {
    listener.warn(
        fmt::format("{} runs the mode {} only on reference kernels, which are many times slower\n"
                    "  hint: name the runtime that it is for, as in --target ethos-u",
                    judge.name(), name_of(mode)));
  }
  if (mode == Precision::float32 || std::ranges::count(modes, mode) > 0) return;
  std::vector<std::string_view> names;
  for (const Precision each : modes) names.push_back(name_of(each));
  fail("the target {} has no kernels for the mode {}\n  hint: it has {}{}", judge.name(),
       name_of(mode), fmt::join(names, ", "),
       target.is_named() ? "" : "; for another runtime, name it with --target");
}

/// Only a FULLY_CONNECTED takes a scale for each row, and blocks. Weights are transposed for it
/// only if nothing goes on reading the old ones.
void turn_products_into_layers(Editor& editor, const Request& request) {
  const auto transposes = [](const Layer& layer) {
    return !layer.op.options<schema::BatchMatMulOptions>().adjoint_rhs();
  };
  const auto can_turn = [&](const Layer& layer) {
    return layer.kind == Layer::Kind::product && layer.weights().rank() == 2 &&
           !layer.op.options<schema::BatchMatMulOptions>().adjoint_lhs() &&
           request.exception_for(layer.op) == nullptr;
  };
  for (const Weights& weights : find_weights(editor.module())) {
    const bool all_transpose =
        !weights.has_other_readers && std::ranges::all_of(weights.layers, [&](const Layer& each) {
          return can_turn(each) && transposes(each);
        });
    for (const Layer& layer : weights.layers) {
      if (!can_turn(layer) || (transposes(layer) && !all_transpose)) continue;
      Patch patch(editor, layer.op, Purpose::optional);
      if ((!transposes(layer) || patch.can_transpose(layer.weights(), {1, 0})) &&
          try_to_build(lower::matmul_by_constant, patch, layer.op))
        editor.apply(patch);
    }
  }
}

}  // namespace

bool names_a_layer(const Module& module, const std::string& glob) {
  const Request request{.exceptions = {{.glob = glob}}};
  return std::ranges::any_of(module.graph_ids(), [&](GraphId graph) {
    return std::ranges::any_of(module[graph].node_ids(), [&](NodeId node) {
      return request.exception_for({module, {graph, node}}) != nullptr;
    });
  });
}

Outcome run(Editor& editor, const Request& request, const Listener& listener) {
  Module& module = editor.module();
  check_mode(editor.target(), request.mode, listener);
  bool has_static_mode = needs_ranges(request.mode);
  for (const Request::Exception& each : request.exceptions) {
    check_mode(editor.target(), each.mode, listener);
    has_static_mode |= needs_ranges(each.mode);
  }
  if (request.mode != Precision::float16) turn_products_into_layers(editor, request);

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
