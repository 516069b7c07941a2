// The constants of a Patch.

#include <algorithm>

#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"
#include "passes/edit/patch.h"
#include "passes/evaluate/kernels.h"
#include "passes/evaluate/real_encoding.h"

namespace shaper {
namespace {

constexpr size_t most_readers_compared = 64;

bool moves_elements(Tensor constant, const Order& permutation) {
  return !Shuffle{at_rank(constant.dims(), permutation.size()), permutation}.moves_nothing();
}

Editor::Transposition transposition_of(Tensor constant, const Order& permutation) {
  return {constant.buffer().data(), byte_width(constant.type()),
          *to_numbers(at_rank(constant.dims(), permutation.size())), permutation};
}

BufferId transposed_buffer(Editor& editor, Tensor constant, const Order& permutation) {
  Module& module = editor.module();
  BufferId buffer = constant.value().buffer;
  if (moves_elements(constant, permutation)) {
    const auto [entry, is_new] =
        editor.transpositions().try_emplace(transposition_of(constant, permutation));
    if (is_new) {
      editor.budget().book_copy(constant);
      const Dims dims = at_rank(constant.dims(), permutation.size());
      const auto data = module.storage.allocate(static_cast<size_t>(product(dims).offset()) *
                                                byte_width(constant.type()));
      kernels::transpose(constant, dims, permutation, data);
      return entry->second = module.add_buffer(data);
    }
    buffer = entry->second;
  }
  editor.budget().note_shared(module.data(buffer));
  return buffer;
}

Bytes encoded(Storage& storage, const Value& like, const Dims& dims,
              std::span<const double> values) {
  const Quantization quantization(like);
  const auto encoding = kernels::RealEncoding::of(like.stored_type, quantization, dims);
  const size_t width = byte_width(like.stored_type);
  require(encoding && width > 0);
  const std::span<uint8_t> data = storage.allocate(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) {
    if (encoding->holds(i, values[i]) && encoding->write(data, i, values[i])) continue;
    fail<DeadEnd>("would hold {:.4g}, which is outside the range of its {}", values[i],
                  quantization.scales().empty() ? "type" : "quantisation");
  }
  return data;
}

}  // namespace

Tensor Patch::constant(const Encoding& encoding, const Dims& dims, BufferId buffer) {
  Value value = fresh_value(encoding);
  value.stored = module_.store(dims);
  value.buffer = buffer;
  value.fact = {.shape = dims, .type = value.stored_type, .visited = true};
  return add(std::move(value));
}

Tensor Patch::constant(const Encoding& encoding, const Dims& dims, Bytes data) {
  return constant(encoding, dims, module_.add_buffer(data));
}

Tensor Patch::view(Tensor constant, const Dims& dims, const Encoding& encoding) {
  return this->constant(encoding.type ? encoding : constant, dims, constant.value().buffer);
}

Tensor Patch::numbers(const Encoding& encoding, const Dims& dims, std::span<const double> values) {
  return constant(encoding, dims, encoded(module_.storage, fresh_value(encoding), dims, values));
}

Tensor Patch::floats(const Dims& dims, std::span<const float> elements) {
  return constant(TensorType::FLOAT32, dims, module_.storage.keep(bytes_of(elements)));
}

Tensor Patch::int32s(const Dims& dims, std::span<const int64_t> elements) {
  std::vector<int32_t> narrow(elements.size());
  std::ranges::transform(elements, narrow.begin(),
                         [](int64_t x) { return static_cast<int32_t>(x); });
  require(std::ranges::equal(elements, narrow), "a number is too large for INT32");
  return constant(TensorType::INT32, dims, module_.storage.keep(bytes_of(narrow)));
}

Tensor Patch::scalar(int64_t element, const Encoding& encoding) {
  const auto number = static_cast<double>(element);
  return constant(encoding, {},
                  encoded(module_.storage, {.stored_type = *encoding.type}, {}, {&number, 1}));
}

bool Patch::can_transpose(Tensor constant, const Order& permutation) const {
  if (!constant.is_plain_constant() || byte_width(constant.type()) == 0 ||
      constant.rank() > permutation.size() || Quantization(constant.value()).details())
    return false;
  const auto& uses = constant.value().uses;
  const auto is_like_first = [&](Use use) {
    return use.slot == uses[0].slot && reader(use).code() == reader(uses[0]).code();
  };
  const bool is_read_alike =
      std::ranges::all_of(uses | std::views::take(most_readers_compared), is_like_first);
  return !moves_elements(constant, permutation) ||
         (is_read_alike ? budget().allows_common_copy(constant) : budget().allows_copy(constant)) ||
         editor_.transpositions().contains(transposition_of(constant, permutation));
}

Tensor Patch::transposed(Tensor constant, const Order& permutation) {
  const Dims before = at_rank(constant.dims(), permutation.size());
  Encoding encoding = constant;
  if (const Quantization quantization(constant.value()); quantization.is_per_axis()) {
    const size_t axis = quantization.axis() + before.size() - constant.rank();
    encoding = {constant.type(),
                quantization.with_axis(module_.storage, inverse(permutation)[axis])};
  }
  return this->constant(encoding, permuted(before, permutation),
                        transposed_buffer(editor_, constant, permutation));
}

}  // namespace shaper
