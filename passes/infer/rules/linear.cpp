// Matrix products and embedding tables.

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/combine.h"

namespace shaper {

using namespace ops;
using enum TensorType;

namespace {

/// BCQ weights come in clusters, listed as pairs of a bit count and a row count.
Dim cluster_rows(Operation& op, size_t slot) {
  const auto clusters = op.integers(slot);
  if (!clusters) return Dim::unknown();
  Dim rows = 0;
  for (size_t i = 1; i < clusters->size(); i += 2) rows = rows + (*clusters)[i];
  return rows;
}

/// The rows of `table`, in the shape `leading`.
Shape rows_of(const Shape& table, const Dims& leading) {
  return table ? Shape(leading + part(*table, 1)) : unranked;
}

}  // namespace

void Algorithm::visit(Op<FULLY_CONNECTED>& op) {
  const auto [units, depth] = op.dims<2>(op.weights);
  require_bias(op, op.bias, units);
  op.result(
      shapes::fully_connected(op, op.shape(op.input), units, depth, op.options().keep_num_dims()),
      op.computed_type(op.input));
  // Shuffled weights come with a workspace, which LiteRT takes as it is stored.
  if (op.options().weights_format() ==
          schema::FullyConnectedOptionsWeightsFormat::SHUFFLED4x16INT8 &&
      op.result_count() == 2) {
    return op.result(1, op.stored_shape(1).shape(), op.stored_type(UINT8, 1));
  }
  op.expect_results(1);
}

void Algorithm::visit(Op<BATCH_MATMUL>& op) {
  op.result(shapes::batch_matmul(op, op.shape(op.left), op.shape(op.right),
                                 op.options().adjoint_lhs(), op.options().adjoint_rhs()),
            op.computed_type(op.left));
}

void Algorithm::visit(Op<BCQ_FULLY_CONNECTED>& op) {
  const auto [hidden, batch] = op.dims<2>(op.input);
  const Dim rows = cluster_rows(op, op.clusters);
  check_element_count(op, op.bias, rows);
  op.result({{rows, batch}}, FLOAT32);
}

void Algorithm::visit(Op<BCQ_GATHER>& op) {
  constexpr int bits_per_word = 32;
  const int32_t stated = op.options().input_hidden_size();
  // luci goes by the packed words and onert by the option; they differ if the last word is part
  // full.
  const Dim packed = op.dims<2>(op.binary)[1] * bits_per_word;
  const Dims table{cluster_rows(op, op.clusters),
                   stated <= 0 || packed == stated ? packed : Dim::unknown()};
  const size_t axis = shapes::axis_of(op.options().axis(), table.size());
  const Shape& indices = op.shape(op.indices);
  op.result(indices ? Shape(part(table, 0, axis) + *indices + part(table, axis + 1)) : unranked,
            FLOAT32);
}

void Algorithm::visit(Op<EMBEDDING_LOOKUP>& op) {
  const Shape& ids = op.shape(op.ids);
  if (op.shape(op.table) != Dims{}) check_indices(op, op.ids, op.table, 0);
  op.result(rows_of(op.shape(op.table), ids.value_or(unknown_dims(1))), op.computed_type(op.table));
  const View at = op.view(op.ids);
  const View table = at ? op.view(op.table) : View{};
  if (!table || op.computed_type(op.table) != op.type(op.table)) return;
  op.elements([&](const Index& i) {
    const size_t outer = at.sizes().size();
    return table[Index{at[part(i, 0, outer)].dim.number().value_or(-1)} + part(i, outer)];
  });
}

void Algorithm::visit(Op<EMBEDDING_LOOKUP_SPARSE>& op) {
  const Dim count = op.dim(op.ids, 0);
  check_shape(op, op.weights, {count});
  check_shape(op, op.indices, {count, element_count(op.shape(op.dense_shape))});
  const auto dense = op.integers(op.dense_shape);
  op.result(dense && !dense->empty()
                ? rows_of(op.shape(op.table), part(*dense, 0, dense->size() - 1))
                : unranked,
            FLOAT32);
}

void Algorithm::visit(Op<HASHTABLE_LOOKUP>& op) {
  const Dims count = op.dims(op.lookups, 1);
  check_shape(op, op.keys, {op.dim(op.table, 0)});
  check_not_empty(op, op.keys);
  op.result(0, rows_of(op.shape(op.table), count), op.type(op.table));
  op.result(1, count, UINT8);
}

void Algorithm::visit(Op<LSH_PROJECTION>& op) {
  const auto [functions, bits] = op.dims<2>(op.hash);
  constexpr int most_bits = 32;
  check_known_size(op, at_most(bits, most_bits), "a hash must fit an INT32");
  check_known_size(op, at_least(op.dim(op.input, 0), 1), "its input must not be empty");
  check_shape(op, op.weights, {op.dim(op.input, 0)});
  const auto type = op.options().type();
  if (type != schema::LSHProjectionType::SPARSE && type != schema::LSHProjectionType::DENSE) {
    fail<Contradiction>("its type must be SPARSE or DENSE");
  }
  op.result(Dims{type == schema::LSHProjectionType::DENSE ? functions * bits : functions}, INT32);
}

void Algorithm::visit(Op<MATRIX_DIAG>& op) {
  Shape shape = op.shape(op.input);
  if (shape) shape->push_back(op.dim(op.input, -1));
  op.result(shape, op.type(op.input));
}

}  // namespace shaper
