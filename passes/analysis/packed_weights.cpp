#include "passes/analysis/packed_weights.h"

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

// Its kernel for blocks of 16x1 never rewinds the weights, and that for shuffled ones stops after
// the first row. Only its FLOAT32 kernel looks at the sparsity.
std::optional<std::string_view> onert_misreads(Operator layer, Record sparsity) {
  if (sparsity && !layer[Role::weights].is_float())
    return "onert misreads sparse weights that are not FLOAT32";
  if (has_one_row(layer)) return std::nullopt;
  if (sparse_block_sizes(sparsity) == std::vector{16, 1})
    return "onert computes only a batch of 1 correctly with sparse blocks of 16,1";
  if (layer.options<schema::FullyConnectedOptions>().weights_format() ==
      schema::FullyConnectedOptionsWeightsFormat::SHUFFLED16x1FLOAT32)
    return "onert computes only a batch of 1 correctly with shuffled weights";
  return std::nullopt;
}

bool litert_lacks_sparse_format(Operator layer) {
  const Tensor weights = layer[Role::weights];
  const Record sparsity = weights.value().sparsity();
  if (!weights.value().traits.sparse) return false;
  if (!is_stored_by_rows(sparsity)) return true;
  const std::vector<int32_t> blocks = sparse_block_sizes(sparsity);
  if (blocks.empty()) return !weights.is_float();
  const auto axes = items(sparsity.as<schema::SparsityParameters>().block_map());
  return !std::ranges::equal(axes, std::array{1}) ||
         blocks != std::vector{weights.is_float() ? 4 : 16};
}

void warn_of_misread_weights(const Module& module, const Listener& listener) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator layer(module, {graph, node});
      if (!layer.is(OpCode::FULLY_CONNECTED)) continue;
      if (const auto fault = onert_misreads(layer, layer[Role::weights].value().sparsity()))
        return listener.warn(fmt::format("{}: {}", describe(module, layer.ref()), *fault));
    }
  }
}

}  // namespace shaper
