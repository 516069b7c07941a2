#include "passes/resize/batch/per_sample.h"

namespace shaper::resize {
namespace {

constexpr int64_t most_copies = 1024;

/// `dims` is the shape of one sample.
Tensor sample_of(Patch& patch, Tensor stacked, const Dims& dims, int64_t sample) {
  const Dims begin = Dims{dims[0] * sample} + Dims(dims.size() - 1, 0);
  const Dims size = Dims{dims[0]} + Dims(dims.size() - 1, -1);
  return patch.op(OpCode::SLICE,
                  {stacked, patch.list(begin), patch.list(is_static(dims) ? dims : size)}, {},
                  stacked);
}

/// `sample_shapes` is empty for an operand that the samples share.
void run_for_each_sample(Patch& patch, Operator op, const std::vector<Shape>& sample_shapes,
                         int64_t samples) {
  std::vector<Tensors> pieces(op.node().results.size());
  for (int64_t sample = 0; sample < samples; ++sample) {
    Tensors operands = op.operands();
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (sample_shapes[slot])
        operands[slot] = sample_of(patch, operands[slot], *sample_shapes[slot], sample);
    }
    const Tensors results = patch.copy(op, operands);
    for (size_t index = 0; index < results.size(); ++index) pieces[index].push_back(results[index]);
  }
  patch.erase(op);
  for (size_t index = 0; index < pieces.size(); ++index)
    patch.replace(op.result(index), patch.concatenate(pieces[index], 0));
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
  plan.revise(op).replace = [=](Patch& patch) {
    run_for_each_sample(patch, op, sample_shapes, samples);
  };
}

}  // namespace shaper::resize
