#include "passes/resize/batch/per_sample.h"

namespace shaper::resize {
namespace {

constexpr int64_t most_copies = 1024;

/// `dims` is the shape of one sample.
Tensor sample_of(Tools tools, Tensor stacked, const Dims& dims, int64_t sample) {
  const Dims begin = Dims{dims[0] * sample} + Dims(dims.size() - 1, 0);
  const Dims size = Dims{dims[0]} + Dims(dims.size() - 1, -1);
  return tools.editor.add(
      OpCode::SLICE,
      {stacked, tools.sizes.list(begin), tools.sizes.list(is_static(dims) ? dims : size)}, {},
      stacked);
}

/// `sample_shapes` is empty for an operand that the samples share.
void run_for_each_sample(Tools tools, Operator op, const std::vector<Shape>& sample_shapes,
                         int64_t samples) {
  const ValueIds results = op.node().results;
  std::vector<ValueIds> pieces(results.size());
  for (int64_t sample = 0; sample < samples; ++sample) {
    std::vector<Tensor> operands = op.operands();
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (sample_shapes[slot])
        operands[slot] = sample_of(tools, operands[slot], *sample_shapes[slot], sample);
    }
    const Operator copy = tools.editor.add_like(op, operands, op.node().options);
    for (size_t index = 0; index < results.size(); ++index)
      pieces[index].push_back(copy.result(index).id());
  }
  tools.editor.erase(op);
  for (size_t index = 0; index < results.size(); ++index)
    tools.editor.add(
        {.code = OpCode::CONCATENATION, .operands = pieces[index], .results = {results[index]}});
}

}  // namespace

void plan_run_for_each_sample(Plan& plan, Operator op, int64_t samples) {
  if (samples > most_copies)
    refuse(op, "it must run once for each sample, which allows {} of them at most", most_copies);
  std::vector<Shape> sample_shapes;
  for (const Tensor operand : op.operands()) {
    const bool is_stacked = operand && plan.changed_sizes(operand.ref()) != nullptr;
    sample_shapes.push_back(is_stacked ? operand.shape() : std::nullopt);
  }
  plan.note(op, "copies", "1", std::to_string(samples));
  plan.revise(op).replace = [=](Tools tools) {
    run_for_each_sample(tools, op, sample_shapes, samples);
  };
}

}  // namespace shaper::resize
