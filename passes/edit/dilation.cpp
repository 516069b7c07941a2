#include "passes/edit/dilation.h"

#include <algorithm>

#include "passes/analysis/views.h"
#include "passes/infer/shapes/axes.h"

namespace shaper {
namespace {

struct BlockedConvolution {
  Operator to_batch;
  Operator convolution;
  /// The axis of size 1 that a sequence gets, to be an image.
  std::optional<size_t> added_axis;
};

/// What a convolution does along one spatial axis.
struct DilatedAxis {
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t reach = 0;  ///< From its first tap to its last.

  [[nodiscard]] bool is_valid() const { return before == 0 && after == 0; }
  [[nodiscard]] bool is_same() const { return before == reach / 2 && before + after == reach; }
};

std::optional<BlockedConvolution> convolution_under(Operator to_space) {
  using enum OpCode;
  const Tensor blocks = to_space[Role::input];
  const size_t rank = blocks.rank();
  const Tensor image = rank == 3 ? viewed(blocks.producer()) : blocks;
  const Operator convolution = image.producer();
  if ((!convolution.is(CONV_2D) && !convolution.is(DEPTHWISE_CONV_2D)) ||
      !blocks.has_one_reader() || !image.has_one_reader())
    return std::nullopt;
  const Tensor read = convolution[Role::input];
  const Tensor cut = rank == 3 ? viewed(read.producer()) : read;
  BlockedConvolution found{cut.producer(SPACE_TO_BATCH_ND), convolution};
  // A hybrid kernel quantises each sample by itself, so it would round otherwise.
  if (!found.to_batch || !cut.shape() || !same_encoding(found.to_batch[Role::input], read) ||
      !same_encoding(image, to_space.result()) ||
      read.is_float() != convolution[Role::filter].is_float())
    return std::nullopt;
  if (rank == 4) return found;
  for (const size_t axis : {1U, 2U}) {
    if (rank == 3 && cut.shape()->size() == 3 &&
        read.shape() == shapes::insert_axis(*cut.shape(), axis, 1) &&
        image.shape() == shapes::insert_axis(*blocks.shape(), axis, 1))
      found.added_axis = axis;
  }
  return found.added_axis ? std::optional(found) : std::nullopt;
}

template <class Options>
std::optional<schema::Padding> padding_if_dense(const Options& options) {
  const bool is_dense = options.stride_h() == 1 && options.stride_w() == 1 &&
                        options.dilation_h_factor() == 1 && options.dilation_w_factor() == 1;
  return is_dense ? std::optional(options.padding()) : std::nullopt;
}

std::optional<std::array<DilatedAxis, 2>> dilated_axes(const BlockedConvolution& found,
                                                       Operator to_space) {
  const Operator convolution = found.convolution;
  const auto padding =
      convolution.is(OpCode::CONV_2D)
          ? padding_if_dense(convolution.options<schema::Conv2DOptions>())
          : padding_if_dense(convolution.options<schema::DepthwiseConv2DOptions>());
  const auto block = to_space[Role::block].numbers();
  const auto paddings = found.to_batch[Role::paddings].integers();
  const auto crops = to_space[Role::crops].integers();
  const Shape filter = convolution[Role::filter].shape();
  if (!padding || !block || block->size() != (found.added_axis ? 1U : 2U) ||
      block != found.to_batch[Role::block].numbers() || !paddings || !crops || !is_static(filter))
    return std::nullopt;

  std::array<DilatedAxis, 2> axes;
  size_t entry = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t gaps = (*filter)[i + 1].offset() - 1;
    if (found.added_axis == i + 1) {
      if (gaps != 0) return std::nullopt;
      continue;
    }
    const int64_t dilation = (*block)[entry];
    const int64_t own = padding == schema::Padding::SAME ? gaps : 0;
    const auto net = [&](size_t side, int64_t own_share) {
      const Dim amount = (*paddings)[2 * entry + side] - (*crops)[2 * entry + side];
      return (amount + own_share * dilation).number().value_or(-1);
    };
    axes[i] = {dilation, net(0, own / 2), net(1, own - own / 2), gaps * dilation};
    // LiteRT keeps dilations and paddings in 16 bits.
    if (std::min(axes[i].before, axes[i].after) < 0 ||
        std::max(dilation, axes[i].reach) > INT16_MAX)
      return std::nullopt;
    ++entry;
  }
  return axes;
}

}  // namespace

void dilate_convolution_under(Patch& patch, Operator op) {
  using enum OpCode;
  const auto found = convolution_under(op);
  const auto axes = found ? dilated_axes(*found, op) : std::nullopt;
  if (!axes) return;
  const DilatedAxis rows = (*axes)[0];
  const DilatedAxis columns = (*axes)[1];

  Tensor input = found->to_batch[Role::input];
  if (found->added_axis) input = patch.expand_dims(input, *found->added_axis);
  const bool is_valid = rows.is_valid() && columns.is_valid();
  const bool is_same = !is_valid && rows.is_same() && columns.is_same();
  if (!is_valid && !is_same) {
    const auto amounts = std::to_array<int64_t>(
        {0, 0, rows.before, rows.after, columns.before, columns.after, 0, 0});
    input = patch.op(PAD, {input, patch.int32s({4, 2}, amounts)}, {}, input);
  }

  const Operator convolution = found->convolution;
  const TableType& type = *info(convolution.code()).options;
  const Record options =
      patch.module().storage.edited(type, convolution.node().options, [&](TableWriter& writer) {
        const auto padding = is_same ? schema::Padding::SAME : schema::Padding::VALID;
        writer.scalar(type.find("padding")->slot, static_cast<int64_t>(padding));
        writer.scalar(type.find("dilation_h_factor")->slot, rows.dilation);
        writer.scalar(type.find("dilation_w_factor")->slot, columns.dilation);
      });
  Tensors operands = convolution.operands();
  operands[0] = input;
  if (!found->added_axis) {
    patch.become_copy(op, convolution, operands, options);
    return;
  }
  const Tensor image = patch.copy(convolution, operands, options)[0];
  const std::vector<int32_t> dropped{static_cast<int32_t>(*found->added_axis)};
  patch.become(op, SQUEEZE, {image}, patch.make(schema::CreateSqueezeOptionsDirect, &dropped));
}

}  // namespace shaper
