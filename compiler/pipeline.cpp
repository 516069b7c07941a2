// The order of the passes, for the command and the library alike.

#include <array>

#include "circle_shaper/model.h"

namespace shaper {
namespace {

struct PipelineRun {
  Model& model;
  const Pipeline& asked;
  PipelineResult result;
};

void freeze_named_input(Model& model, std::string_view assignment) {
  const size_t equals = assignment.rfind('=');
  if (equals == std::string_view::npos)
    throw UsageError("--freeze_input takes NAME=VALUES, as in 'size=[224,224]'");
  model.freeze_input(assignment.substr(0, equals), assignment.substr(equals + 1));
}

/// Each step does nothing unless it is asked for.
constexpr auto pipeline_steps = std::to_array<void (*)(PipelineRun&)>({
    [](PipelineRun& run) {
      if (run.asked.signature) run.model.select_signature(*run.asked.signature);
    },
    // Before anything infers, so that it can cut off an operator that does not fit.
    [](PipelineRun& run) {
      if (!run.asked.change_outputs.empty()) run.model.change_outputs(run.asked.change_outputs);
    },
    // The batch is followed at the sizes that the model was made for.
    [](PipelineRun& run) {
      if (run.asked.rebatch) run.model.rebatch(*run.asked.rebatch);
    },
    [](PipelineRun& run) {
      for (const std::string& shapes : run.asked.input_shapes) run.model.set_input_shapes(shapes);
    },
    // After the shapes, which are given by the old positions of the inputs.
    [](PipelineRun& run) {
      for (const std::string& input : run.asked.freeze_input) freeze_named_input(run.model, input);
    },
    [](PipelineRun& run) {
      if (run.asked.dynamic_batch_to_single_batch) run.model.dynamic_batch_to_single_batch();
    },
    [](PipelineRun& run) {
      for (const std::string& conditions : run.asked.assume) run.model.assume(conditions);
    },
    // Before the rewrites, which store the inferred shapes.
    [](PipelineRun& run) {
      if (run.asked.check) run.result.differences = run.model.differences();
    },
    [](PipelineRun& run) { run.result.fired = run.model.rewrite(run.asked.rewrites); },
    [](PipelineRun& run) {
      if (run.asked.annotate) run.model.annotate();
    },
});

}  // namespace

PipelineResult Model::compile(const Pipeline& pipeline) {
  PipelineRun run{.model = *this, .asked = pipeline};
  for (const auto step : pipeline_steps) step(run);
  return std::move(run.result);
}

}  // namespace shaper
