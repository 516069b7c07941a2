// The order of the passes, for the command and the library alike.

#include <array>

#include "circle_shaper/model.h"
#include "compiler/bundle.h"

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

void cut_outputs(Model& model, const Pipeline& asked) {
  if (!asked.change_outputs.empty()) model.change_outputs(asked.change_outputs);
}

void change_batch(Model& model, const Pipeline& asked) {
  if (asked.rebatch) model.rebatch(*asked.rebatch);
}

void give_sizes(Model& model, const Pipeline& asked) {
  for (const std::string& shapes : asked.input_shapes) model.set_input_shapes(shapes);
  // After the shapes, which are given by the old positions of the inputs.
  for (const std::string& input : asked.freeze_input) freeze_named_input(model, input);
  if (asked.dynamic_batch_to_single_batch) model.dynamic_batch_to_single_batch();
  for (const std::string& conditions : asked.assume) model.assume(conditions);
}

void rewrite_and_lower(PipelineRun& run) {
  if (!run.asked.target) {
    run.result.fired = run.model.rewrite(run.asked.rewrites);
    return;
  }
  TargetResult result = run.model.retarget(*run.asked.target, run.asked.rewrites);
  run.result.fired = std::move(result.rewrites);
  run.result.lowerings = std::move(result.lowerings);
}

/// Runs a step once for each signature that is asked for, or else for the selected entry.
template <void (*step)(Model&, const Pipeline&)>
void in_each_signature(PipelineRun& run) {
  if (run.asked.signatures.empty()) step(run.model, run.asked);
  for (const std::string& key : run.asked.signatures) {
    run.model.select_signature(key);
    step(run.model, run.asked);
  }
}

/// Each step does nothing unless it is asked for.
constexpr auto pipeline_steps = std::to_array<void (*)(PipelineRun&)>({
    // Before anything infers, so that it can cut off an operator that does not fit.
    in_each_signature<cut_outputs>,
    // Constants are mended from the sizes that the model was made for.
    [](PipelineRun& run) {
      for (const std::string& shapes : run.asked.resize)
        run.model.resize(shapes, run.asked.signatures);
    },
    in_each_signature<change_batch>,
    in_each_signature<give_sizes>,
    // Before the rewrites, which store the inferred shapes.
    [](PipelineRun& run) {
      if (run.asked.check) run.result.differences = run.model.differences();
    },
    rewrite_and_lower,
    [](PipelineRun& run) {
      if (run.asked.annotate) run.model.annotate();
    },
});

}  // namespace

PipelineResult Model::compile(const Pipeline& pipeline) {
  if (bundle_) return bundle_->compile(pipeline);
  PipelineRun run{.model = *this, .asked = pipeline};
  for (const auto step : pipeline_steps) step(run);
  return std::move(run.result);
}

}  // namespace shaper
