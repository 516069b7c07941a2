#include "passes/target/packed_weights.h"

#include <algorithm>

namespace shaper {
namespace {

/// The sizes of the blocks of a sparse matrix.
std::vector<int32_t> sparse_block_sizes(Record sparsity) {
  std::vector<int32_t> sizes;
  const auto* levels = sparsity.as<schema::SparsityParameters>().dim_metadata();
  for (uint32_t level = 2; levels != nullptr && level < levels->size(); ++level)
    sizes.push_back(levels->Get(level)->dense_size());
  return sizes;
}

/// Whether every row is stored, in order, with only some of its columns.
bool is_stored_by_rows(Record sparsity) {
  const auto& parameters = sparsity.as<schema::SparsityParameters>();
  const auto* levels = parameters.dim_metadata();
  return levels != nullptr && levels->size() >= 2 &&
         levels->Get(0)->format() == schema::DimensionType::DENSE &&
         levels->Get(1)->format() == schema::DimensionType::SPARSE_CSR &&
         std::ranges::is_sorted(items(parameters.traversal_order()));
}

}  // namespace

bool has_one_row(Operator layer) {
  const Dims weights = layer[Role::weights].shape().value_or(Dims{});
  return weights.size() == 2 && weights[1].is_number() &&
         element_count(layer[Role::input].shape()) == weights[1];
}

bool has_sparse_format(Tensor weights, const std::vector<int32_t>& blocked_axes,
                       const std::vector<int32_t>& block_sizes) {
  const Record sparsity = weights.value().sparsity();
  return weights.value().traits.sparse && is_stored_by_rows(sparsity) &&
         sparse_block_sizes(sparsity) == block_sizes &&
         std::ranges::equal(items(sparsity.as<schema::SparsityParameters>().block_map()),
                            blocked_axes);
}

}  // namespace shaper
