// Normalisations and attention, which keep their input's shape.

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/kernel_checks.h"

namespace shaper {

using namespace ops;

namespace {

void check_per_channel(Operation& op, size_t slot, Dim channels) {
  check_size(op, stretches_to(element_count(op.shape(slot)), channels),
             fmt::format("its {} must have one element, or one for each channel",
                         info(op.code()).operand_name(slot)));
}

}  // namespace

void Algorithm::visit(Op<LOCAL_RESPONSE_NORMALIZATION>& op) {
  check_shape(op, op.input, unknown_dims(4));
  visit_as<SameShape>(op);
}

void Algorithm::visit(Op<INSTANCE_NORM>& op) {
  if (const Shape& input = op.shape(op.input)) {
    // luci takes an input of rank 3 as [batch, channels, length].
    const Dim channels = op.dim(op.input, input->size() == 3 ? 1 : -1);
    check_per_channel(op, op.gamma, channels);
    check_per_channel(op, op.beta, channels);
  }
  visit_as<SameShape>(op);
}

void Algorithm::visit(Op<RMS_NORM>& op) {
  check_per_channel(op, op.gamma, op.dim(op.input, -1));
  visit_as<SameShape>(op);
}

void Algorithm::visit(Op<ROPE>& op) {
  const Dim depth = op.dim(op.input, -1);
  check_size(op, divides(2, depth), "the input's depth must be even");
  for (const size_t table : {op.sin_table, op.cos_table})
    check_size(op, equal(op.dim(table, -1), depth), "the tables must have the input's depth");
  visit_as<SameShape>(op);
}

void Algorithm::visit(Op<ATTENTION>& op) {
  visit_as<SameShape>(op);
  if (!op.has(op.key_cache)) return;
  const auto [batch, tokens, depth] = op.dims<3>(op.input);
  const auto [cache_batch, entries, heads, head_depth] = op.dims<4>(op.key_cache);
  check_size(op, equal(batch, cache_batch), "the input's batch must be the cache's");
  check_size(op, equal(depth, heads * head_depth), "the input's depth must be that of all heads");
}

}  // namespace shaper
