#include "passes/rewrite/one/sparsify.h"

#include <algorithm>
#include <numeric>

#include "ir/tensor/quantization.h"
#include "passes/evaluate/kernels.h"

namespace shaper::rewrite {
namespace {

std::vector<int32_t> or_counting(std::vector<int32_t> numbers, size_t count) {
  if (!numbers.empty()) return numbers;
  numbers.resize(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<bool> sparse_axes(std::string_view format, size_t rank) {
  std::vector<bool> is_sparse;
  for (const char letter : format) {
    if (letter == 'd' || letter == 's') {
      is_sparse.push_back(letter == 's');
    } else if (letter != ',' && letter != ' ') {
      fail<BadRequest>("--sparsify_format takes d and s, as in 'd,s'");
    }
  }
  if (format.empty()) {
    is_sparse.resize(rank - 1);
    is_sparse.push_back(true);
  }
  if (is_sparse.size() != rank)
    fail<BadRequest>("--sparsify_format needs a letter for each of {}", counted(rank, "dimension"));
  return is_sparse;
}

void check_blocks(const kernels::SparseFormat& format, const Dims& dims) {
  if (format.blocked_axes.size() != format.block_sizes.size())
    fail<BadRequest>("--sparsify_block_map needs a dimension for each --sparsify_block_size");
  int32_t last = -1;
  for (size_t block = 0; block < format.blocked_axes.size(); ++block) {
    const int32_t axis = format.blocked_axes[block];
    const int32_t size = format.block_sizes[block];
    if (axis <= std::exchange(last, axis) || axis >= std::ssize(dims))
      fail<BadRequest>("--sparsify_block_map needs ascending dimensions below {}", dims.size());
    if (size <= 0 || dims[static_cast<size_t>(axis)].offset() % size != 0)
      fail<BadRequest>("blocks of {} do not fill dimension {} of {}", size, axis, to_string(dims));
  }
}

kernels::SparseFormat checked_format(const SparsityRequest& request, const Dims& dims) {
  const size_t levels = dims.size() + request.block_sizes.size();
  kernels::SparseFormat format{
      .order = or_counting(request.order, levels),
      .is_sparse = sparse_axes(request.format, dims.size()),
      .blocked_axes = or_counting(request.blocked_axes, request.block_sizes.size()),
      .block_sizes = request.block_sizes};
  check_blocks(format, dims);
  std::vector<int32_t> outer_sorted = format.order;
  outer_sorted.resize(std::max(outer_sorted.size(), dims.size()), -1);
  std::sort(outer_sorted.begin(), outer_sorted.begin() + std::ssize(dims));
  if (outer_sorted != or_counting({}, levels)) {
    fail<BadRequest>(
        "--sparsify_traversal_order needs the dimensions below {} in any order, and then those of "
        "the blocks as they count up to {}",
        dims.size(), levels - 1);
  }
  return format;
}

/// No kernel follows another order than that of the rows.
bool reads_sparse(const Patch& patch, Operator reader, size_t slot,
                  const kernels::SparseFormat& format) {
  return patch.target().format() == Format::circle && std::ranges::is_sorted(format.order) &&
         reader.is(OpCode::FULLY_CONNECTED) && slot == reader.slot(Role::weights) &&
         reader.node().options.scalar("weights_format") == 0;
}

}  // namespace

void sparsify(Editor& editor, ValueRef constant, const SparsityRequest& request) {
  using enum TensorType;
  Module& module = editor.module();
  const Tensor dense(module, constant);
  const TensorType type = dense.type();
  if (!dense.is_plain_constant() || dense.value().uses.empty() || dense.shape()->empty() ||
      (type != FLOAT32 && type != FLOAT16 && type != INT8)) {
    fail_at<BadRequest>(
        locus_of(module, constant),
        "{} is not a dense constant of FLOAT32, FLOAT16 or INT8 that an operator reads",
        describe(module, constant));
  }
  const kernels::SparseFormat format = checked_format(request, *dense.shape());
  const kernels::Sparsified stored = kernels::sparsify(dense, format, module.storage);
  if (stored.data.empty())
    fail_at<BadRequest>(locus_of(module, constant),
                        "{} holds only zeros, and would be left without data",
                        describe(module, constant));

  Graph& graph = module[constant.graph];
  const auto uses = dense.value().uses;

  const NodeId first_reader =
      std::ranges::min(uses, {}, [&](Use use) { return graph[use.node].position; }).node;
  Patch patch(editor, {module, {constant.graph, first_reader}}, Purpose::requested);
  const Record quantized =
      dense.is_quantized() ? Quantization(dense.value()).copy(module.storage) : Record{};
  const TableType& table = quantized ? *quantized.type() : tables_of(module.format).tensor;
  const Record extras = module.storage.edited(table, quantized, [&](TableWriter& writer) {
    writer.child(table.find("sparsity")->slot, stored.parameters);
  });
  const Tensor sparse = patch.constant({type, extras}, dense.dims(), stored.data);
  Tensor densified;
  for (const Use use : uses) {
    const bool as_it_is = reads_sparse(patch, patch.reader(use), use.slot, format);
    if (!as_it_is && !densified) densified = patch.op(OpCode::DENSIFY, {sparse}, {}, dense);
    patch.set_operand(patch.reader(use), use.slot, as_it_is ? sparse : densified);
  }

  // The default target need not have a kernel for what is asked for, but must not misread it.
  // What only its delegate misreads is lowered before the model is written.
  std::string refusal;
  const auto accepts = [&](const Objections& objections) {
    for (const Objection& each : objections) {
      const bool is_of_runtime = each.obstacle.table == editor.target().runtime().table();
      if ((each.obstacle.severity == Severity::wrong && is_of_runtime) ||
          (editor.target().is_named() && each.obstacle.severity == Severity::missing))
        refusal = to_string(each.obstacle);
      module[each.op.ref()].is_asked_for = true;
    }
    return refusal.empty();
  };
  if (!editor.apply_if(patch, accepts)) {
    fail_at<BadRequest>(locus_of(module, constant), "{} cannot be stored in this format: {}",
                        describe(module, constant), refusal);
  }
  if (!dense.value().is_output()) std::swap(graph[sparse.id()].name, graph[dense.id()].name);
}

}  // namespace shaper::rewrite
