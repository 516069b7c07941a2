// Binary-coding quantisation (BCQ). one-import-bcq leaves its results in a model as constant
// outputs: a header, then the model's own outputs, then a group for each matrix of weights.

#include <algorithm>
#include <numeric>

#include "passes/edit/ports.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

constexpr int64_t bcq_magic = 2'000'000'000 - 27;
constexpr int64_t bits_per_code_word = 32;

/// The places in a group of outputs. An eighth output may follow, which nothing needs.
enum BcqPart : uint8_t {
  is_untransposed,
  coded_scales,
  coded_bits,
  cluster_count,
  cluster_sizes,
  cluster_bits,
  float_weights,
  bcq_parts
};

/// Its rows are the units of a layer.
struct CodedMatrix {
  Tensor original;  ///< The same matrix in FLOAT32, or its transpose.
  bool is_transposed = false;
  int64_t rows = 0;
  int64_t columns = 0;
  Tensor scales;
  Tensor bits;
  std::vector<int64_t> clusters;  ///< For each, the bits of a weight and the number of rows.

  /// Whether a constant is this matrix or, if `flipped`, its transpose.
  [[nodiscard]] bool is(Tensor weights, bool flipped = false) const {
    if (!fusion::are_plain_weights(weights) ||
        weights.shape() != (flipped ? Dims{columns, rows} : Dims{rows, columns}))
      return false;
    const auto element = [&](Bytes data, bool by_columns, int64_t row, int64_t column) {
      const int64_t index = by_columns ? column * rows + row : row * columns + column;
      return load<float>(&data[static_cast<size_t>(index) * sizeof(float)]);
    };
    const Bytes ours = original.data();
    const Bytes theirs = weights.data();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        if (element(ours, is_transposed, row, column) != element(theirs, flipped, row, column))
          return false;
      }
    }
    return true;
  }
};

std::optional<CodedMatrix> read_coded_matrix(const Pass& pass, std::span<const ValueId> group) {
  // TensorFlow 1's converter may leave a RESHAPE after a constant.
  const auto part = [&](BcqPart place) {
    const Tensor output = pass.tensor(group[place]);
    return output.made_by() == RESHAPE ? output.producer()[Role::input] : output;
  };
  const auto numbers = [&](BcqPart place) {
    return part(place).numbers().value_or(std::vector<int64_t>{});
  };
  const std::vector<int64_t> sizes = numbers(cluster_sizes);
  const std::vector<int64_t> widths = numbers(cluster_bits);
  CodedMatrix matrix{.original = part(float_weights),
                     .is_transposed = numbers(is_untransposed) == std::vector<int64_t>{0},
                     .rows = std::reduce(sizes.begin(), sizes.end()),
                     .scales = part(coded_scales),
                     .bits = part(coded_bits)};
  if (sizes.size() != widths.size() || numbers(cluster_count) != std::vector{std::ssize(sizes)} ||
      matrix.rows <= 0 || !fusion::are_plain_weights(matrix.original) ||
      !fusion::are_plain_weights(matrix.scales) || !matrix.bits.is_plain_constant() ||
      matrix.bits.type() != TensorType::INT32)
    return std::nullopt;
  Dim planes = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    matrix.clusters.insert(matrix.clusters.end(), {widths[i], sizes[i]});
    planes = planes + Dim(widths[i]) * sizes[i];
  }
  const int64_t count = element_count(matrix.original.shape()).offset();
  matrix.columns = count / matrix.rows;
  const int64_t words = (matrix.columns + bits_per_code_word - 1) / bits_per_code_word;
  const bool fits = count % matrix.rows == 0 && matrix.scales.shape() == Dims{planes} &&
                    matrix.bits.shape() == Dims{planes, words};
  return fits ? std::optional(matrix) : std::nullopt;
}

Tensor clusters_of(Patch& patch, const CodedMatrix& matrix) {
  return patch.int32s({std::ssize(matrix.clusters) / 2, 2}, matrix.clusters);
}

// GATHER(matrix, i)  ->  BCQ_GATHER(i). Of the transpose, the axes of i then change sides.
void gather_coded(Patch& patch, Operator op, const CodedMatrix& matrix) {
  const auto& options = op.options<schema::GatherOptions>();
  const Tensor table = op.operand(0);
  const Tensor indices = op[Role::indices];
  const bool flipped = !matrix.is(table);
  if ((flipped && !matrix.is(table, true)) || options.batch_dims() != 0 || !indices.shape() ||
      matrix.columns % bits_per_code_word != 0)
    return;
  const bool takes_first_axis = options.axis() % 2 == 0;
  const std::vector operands{matrix.scales, matrix.bits, indices, clusters_of(patch, matrix)};
  const Record coded =
      patch.make(schema::CreateBCQGatherOptions, static_cast<int32_t>(matrix.columns),
                 takes_first_axis == flipped ? 1 : 0);
  if (!flipped) {
    patch.become(op, BCQ_GATHER, operands, coded);
    return;
  }
  std::vector<int64_t> order(indices.shape()->size() + 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::rotate(order, takes_first_axis ? order.begin() + 1 : order.end() - 1);
  patch.become(op, TRANSPOSE, {patch.op(BCQ_GATHER, operands, coded), patch.int32s(order)});
}

// BCQ_FULLY_CONNECTED multiplies the matrix by columns, where FULLY_CONNECTED takes rows.
void multiply_coded(Patch& patch, Operator op, const CodedMatrix& matrix) {
  const bool is_weights = matrix.is(op[Role::weights]);
  const bool is_input = !is_weights && !op[Role::bias] && matrix.is(op[Role::input]);
  Tensor x = is_weights ? op[Role::input] : op[Role::weights];
  const Dims result = op.result().dims();
  if ((!is_weights && !is_input) || !x.is_float() || result.size() != 2 ||
      op.node().options.scalar("weights_format") != 0)
    return;

  if (x.shape() != Dims{result[is_weights ? 0 : 1], matrix.columns})
    x = patch.reshape_by(x, std::array{int64_t{-1}, matrix.columns});
  const Tensor swap = patch.int32s(std::array<int64_t, 2>{1, 0});
  const std::vector operands{patch.op(TRANSPOSE, {x, swap}), matrix.scales, matrix.bits,
                             op[Role::bias], clusters_of(patch, matrix)};
  const Record coded = patch.make(schema::CreateBCQFullyConnectedOptions,
                                  static_cast<int32_t>(matrix.columns), op.activation());
  if (is_input) {
    patch.become(op, BCQ_FULLY_CONNECTED, operands, coded);
  } else {
    patch.become(op, TRANSPOSE, {patch.op(BCQ_FULLY_CONNECTED, operands, coded), swap});
  }
}

}  // namespace

bool fuse_bcq(const Pass& pass) {
  const std::vector<ValueId> outputs = pass.graph().outputs();
  if (pass.id.index() != 0 || outputs.empty() || pass.editor.target().format() != Format::circle ||
      (pass.editor.target().is_named() && !pass.editor.target().has(BCQ_FULLY_CONNECTED)))
    return false;
  // Between the two magic numbers: a version, the number of own outputs, and the size of a group.
  const auto header = pass.tensor(outputs[0]).numbers().value_or(std::vector<int64_t>{});
  if (header.size() != 5 || header[0] != -bcq_magic || header[4] != bcq_magic || header[1] != 1 ||
      header[2] < 1 || header[2] >= std::ssize(outputs) || header[3] < bcq_parts)
    return false;
  const auto own = std::span(outputs).subspan(1, static_cast<size_t>(header[2]));
  const auto group_size = static_cast<size_t>(header[3]);

  for (size_t at = 1 + own.size(); at + group_size <= outputs.size(); at += group_size) {
    const auto matrix = read_coded_matrix(pass, std::span(outputs).subspan(at, group_size));
    if (!matrix) continue;
    std::ignore = pass.for_each([&](Patch& patch, Operator op) {
      if (op.is(GATHER)) gather_coded(patch, op, *matrix);
      if (op.is(FULLY_CONNECTED)) multiply_coded(patch, op, *matrix);
    });
  }
  set_ports(pass.editor.module(), pass.id, Side::outputs, std::vector(own.begin(), own.end()),
            pass.editor.listener());
  return true;
}

}  // namespace shaper::rewrite
