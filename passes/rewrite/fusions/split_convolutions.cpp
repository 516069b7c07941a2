// A grouped or depthwise convolution that was exported as one convolution for each group.

#include "passes/analysis/movement.h"
#include "passes/edit/result_folding.h"
#include "passes/lower/convolutions.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// The image of which `group` holds the channels from `first` on, and all else; or null.
Tensor image_under(Tensor group, Dim first) {
  const Operator op = group.producer();
  const Tensor image = op[Role::input];
  if (image.rank() != 4 || part(image.dims(), 0, 3) != part(group.dims(), 0, 3)) return {};
  if (const auto cuts = is_slice(op) ? cuts_of(op) : std::nullopt) {
    const bool is_run = std::ranges::all_of(*cuts, &shapes::Cut::is_contiguous);
    return is_run && cuts->back().start == first ? image : Tensor{};
  }
  const int64_t place = group.value().result_slot;
  return op.is(SPLIT) && group.dims()[3] * place == first ? image : Tensor{};
}

bool has_own_weights(const Patch& patch, Operator conv) {
  const auto is_own = [&](Tensor each) {
    return fusion::are_plain_weights(each) && patch.budget().allows_copy(each);
  };
  return conv[Role::input].is_float() && is_own(conv[Role::filter]) &&
         (!conv[Role::bias] || is_own(conv[Role::bias]));
}

bool are_alike(Operator a, Operator b) {
  return a.is(b.code()) && same_shape(a[Role::input], b[Role::input]) &&
         same_shape(a[Role::filter], b[Role::filter]) &&
         same_contents(a.node().options, b.node().options);
}

}  // namespace

// CONCATENATION(CONV(x[..., 0:d], w0), CONV(x[..., d:2d], w1), ...)  ->  CONV(x, [w0, w1, ...]),
// which is a DEPTHWISE_CONV_2D if d is 1 or the parts are depthwise.
void fuse_split_convolutions(Patch& patch, Operator op) {
  const Operator first = op.operand(0).producer();
  if ((!first.is(CONV_2D) && !first.is(DEPTHWISE_CONV_2D)) || op.node().operands.size() < 2 ||
      op.activation() != Activation::NONE || first[Role::input].rank() != 4)
    return;
  const Dim depth = first[Role::input].dims()[3];
  const Dim filters = first.result().dims()[3];
  const int64_t groups = std::ssize(op.node().operands);
  const Tensor image = image_under(first[Role::input], 0);
  if (!image || image.dims()[3] != depth * groups || op.result().dims()[3] != filters * groups)
    return;
  std::vector<Operator> parts;
  for (const Tensor result : op.operands()) {
    const Operator conv = result.sole_producer(first.code());
    if (!are_alike(conv, first) || !has_own_weights(patch, conv) ||
        image_under(conv[Role::input], depth * std::ssize(parts)) != image)
      return;
    parts.push_back(conv);
  }

  const bool turns_depthwise = first.is(CONV_2D) && depth == 1;
  const bool is_depthwise = turns_depthwise || first.is(DEPTHWISE_CONV_2D);
  const std::vector<float> zeros(static_cast<size_t>(require_number(filters)));
  Tensors weights;
  Tensors biases;
  for (const Operator conv : parts) {
    weights.push_back(turns_depthwise ? patch.transposed(conv[Role::filter], lower::filters_last)
                                      : conv[Role::filter]);
    biases.push_back(conv[Role::bias] ? patch.reshape(conv[Role::bias], {filters})
                                      : patch.floats({filters}, zeros));
  }
  patch.become(op, is_depthwise ? DEPTHWISE_CONV_2D : CONV_2D,
               {image, computed_now(patch, patch.concatenate(weights, is_depthwise ? 3 : 0)),
                computed_now(patch, patch.concatenate(biases, 0))},
               turns_depthwise ? lower::depthwise_options(patch, first, filters.offset())
                               : first.node().options);
}

}  // namespace shaper::rewrite
