#include "passes/lower/rebuilder.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/reshape_target.h"
#include "passes/edit/result_folding.h"
#include "passes/lower/constant_results.h"
#include "passes/lower/lowering.h"

namespace shaper {

#define LOWERING(...)
#define FORM(name, ...)                                                          \
  bool lower_##name(Editor& editor, Operator op, const Obstacle& /*obstacle*/) { \
    return forms::Rebuilder::apply(editor, op, forms::name);                     \
  }
#include "passes/lower/lowerings.def"
#undef LOWERING

}  // namespace shaper

namespace shaper::forms {
namespace {

using enum OpCode;

constexpr size_t deepest_nesting = 5;
/// The search for one operator gives up after this many dead ends.
constexpr int most_dead_ends = 64;
/// An operator of constants is computed at once if its result takes at most this many bytes.
constexpr size_t most_bytes_stored = size_t{1} << 18;
constexpr int64_t longest_sequence = int64_t{1} << 22;

struct DeadEnd : std::exception {};

struct FormRow {
  Form form;
  std::vector<OpCode> roots;
};

const std::vector<FormRow>& all_forms() {
  static const std::vector<FormRow> rows{
#define LOWERING(...)
#define FORM(name, summary, ...) {name, {__VA_ARGS__}},
#include "passes/lower/lowerings.def"
#undef LOWERING
  };
  return rows;
}

Tensors results_of(Operator op) {
  Tensors results;
  for (size_t i = 0; i < op.node().results.size(); ++i) results.push_back(op.result(i));
  return results;
}

/// Runtimes disagree on tensors without elements, so those are left as they are.
bool has_usable_shapes(Operator op) {
  const auto is_usable = [](Tensor each) {
    return each.shape() && element_count(each.shape()) != 0;
  };
  return op.result() && std::ranges::all_of(results_of(op), is_usable) &&
         std::ranges::all_of(op.operands(), [](Tensor each) { return !each || each.shape(); });
}

bool keeps_every_value(TensorType from, TensorType to) {
  const auto narrow = integer_range(from);
  const auto wide = integer_range(to);
  if (narrow && to == TensorType::FLOAT32) return byte_width(from) <= 2;
  return narrow && wide && wide->contains(*narrow);
}

}  // namespace

bool Rebuilder::apply(Editor& editor, Operator op, Form form) {
  if (!editor.effects().is_pure(op.ref()) || op.is(CUSTOM) || !op.node().callees().empty())
    return false;
  const Target& target = editor.target();
  const bool is_rebuilt = Rebuilder(editor, target).replace(op, form) ||
                          (target.is_delegate() && target.runtime().obstacle(op) &&
                           Rebuilder(editor, target.runtime()).replace(op, form));
  // The editor must forget the nodes that were taken back before it turns to another graph.
  if (!is_rebuilt) editor.end();
  return is_rebuilt;
}

bool Rebuilder::replace(Operator op, Form form) {
  for (const Tensor operand : op.operands())
    sizes_.offer(operand, operand.shape().value_or(Dims{}));
  const size_t first_node = graph().nodes().size();
  const Tensors made = attempt(op, form);
  if (made.empty()) return false;
  const Tensors results = results_of(op);
  bool can_replace = true;
  for (size_t i = 0; i < made.size(); ++i)
    can_replace = can_replace && editor_.can_replace(results[i], made[i]);
  if (can_replace) {
    for (size_t i = 0; i < made.size(); ++i) editor_.replace(results[i], made[i]);
    return true;
  }
  // An output needs an operator of its own.
  const auto target = portable_target(op.result().shape());
  if (made.size() == 1 && target && !op.is(RESHAPE)) {
    editor_.become_reshape(op, made[0], *target);
    return true;
  }
  take_back(first_node);
  return false;
}

Tensors Rebuilder::attempt(Operator op, Form form) {
  const std::pair entry(form, op.code());
  if (active_.size() == deepest_nesting || dead_ends_ >= most_dead_ends ||
      std::ranges::count(active_, entry) > 0 || !has_usable_shapes(op))
    return {};
  const size_t first_node = graph().nodes().size();
  active_.push_back(entry);
  Tensors made;
  try {
    made = form(*this, op);
    for (size_t i = 0; i < made.size(); ++i) {
      require(same_encoding(made[i], op.result(i)));
      made[i] = reshape(made[i], dims_of(op.result(i)));
    }
  } catch (const DeadEnd&) {
    made.clear();
    ++dead_ends_;
  }
  active_.pop_back();
  if (made.empty()) take_back(first_node);
  return made;
}

// Not through the editor, which would have the operator visited again, without end.
void Rebuilder::take_back(size_t first_node) {
  for (size_t index = graph().nodes().size(); index > first_node; --index) {
    if (!graph()[NodeId(index - 1)].erased) graph().erase(NodeId(index - 1));
  }
}

Tensors Rebuilder::settle(Operator op) {
  Tensors results = results_of(op);
  const bool is_refused = judge_.obstacle(op).has_value();
  const bool is_small = constant_size(op.result()).value_or(0) <= most_bytes_stored;
  const bool reads_constants = std::ranges::all_of(op.operands(), &Tensor::is_plain_constant);
  if (reads_constants && (is_small || is_refused) && store_results(editor_, op)) return results;
  if (!is_refused) return results;
  for (const FormRow& row : all_forms()) {
    if (!row.roots.empty() && std::ranges::count(row.roots, op.code()) == 0) continue;
    if (Tensors made = attempt(op, row.form); !made.empty()) return made;
  }
  throw DeadEnd();
}

void Rebuilder::require(bool condition) {
  if (!condition) throw DeadEnd();
}

int64_t Rebuilder::number(Dim size) {
  require(size.is_number());
  return size.offset();
}

Tensor Rebuilder::add(OpCode code, const Tensors& operands, Record options, Tensor like) {
  require(Quantization(like.value()).is_uniform());
  return settle(editor_.add(code, operands, options, like).producer()).front();
}

Tensors Rebuilder::copy(Operator op, const Tensors& operands, Record options) {
  require(Quantization(op.result().value()).is_uniform());
  const Operator made = editor_.add_like(op, operands, options);
  // The version that it has taken over may be one for the old types and ranks.
  editor_.module()[made.ref()].version = info(op.code()).first_version();
  editor_.raise_version(made);
  return settle(made);
}

Tensor Rebuilder::integers(const Dims& dims, const Dims& values) {
  const bool can_read_sizes = !judge_.is_delegate() && judge_.has(SHAPE);
  for (const Dim value : values) {
    // Twice, as a lone formula in a target needs no source.
    require(value.is_number() ? std::in_range<int32_t>(value.offset())
                              : can_read_sizes && sizes_.can_target({value, value}));
  }
  return sizes_.integers(dims, values);
}

Tensor Rebuilder::scalar(TensorType type, int64_t value, Tensor like) {
  if (type == TensorType::FLOAT32) return editor_.floats({}, std::array{static_cast<float>(value)});
  require(integer_range(type).has_value());
  const auto data = editor_.module().storage.allocate(byte_width(type));
  store_integer(type, data.data(), value);
  return editor_.constant(type, {}, data, like);
}

Tensor Rebuilder::reshape(Tensor x, const Dims& dims) {
  if (x.shape() == dims) return x;
  require(Quantization(x.value()).is_uniform());
  if (x.is_plain_constant() && is_static(dims)) {
    const Tensor view = editor_.constant(x.type(), dims, x.buffer(), x);
    graph()[view.id()].buffer = x.value().buffer;
    return view;
  }
  if (const Tensor source = x.producer(RESHAPE)[Role::input]; source && same_encoding(source, x))
    return reshape(source, dims);
  require(judge_.runtime().has(RESHAPE, x.type()));
  if (const auto target = portable_target(dims)) return editor_.reshape(x, *target);
  const Tensor target = list(dims);
  return editor_.add(RESHAPE, {x, target}, editor_.reshape_options(target), x);
}

Tensor Rebuilder::cast(Tensor x, TensorType type) {
  if (x.type() == type) return x;
  require(!x.is_quantized());
  const Tensor source = x.producer(CAST)[Role::input];
  if (source && !source.is_quantized() && keeps_every_value(source.type(), x.type()) &&
      (source.type() == type || x.type() == TensorType::INT64))
    return cast(source, type);
  const Record options = editor_.make(schema::CreateCastOptions, x.type(), type);
  if (x.type() == TensorType::INT32 && type == TensorType::INT64)
    return editor_.add(CAST, {x}, options, scalar(type, 0));
  return add(CAST, {x}, options, scalar(type, 0));
}

Tensor Rebuilder::slice(Tensor x, size_t axis, Dim start, Dim count) {
  Dims sizes = dims_of(x);
  if (start == 0 && count == sizes[axis]) return x;
  const bool takes_rest = !count.is_number() && start + count == sizes[axis];
  std::ranges::replace_if(sizes, [](Dim size) { return !size.is_number(); }, -1);
  sizes[axis] = takes_rest ? -1 : count;
  Dims begin(sizes.size(), 0);
  begin[axis] = start;
  return add(SLICE, {x, list(begin), list(sizes)}, {}, x);
}

Tensor Rebuilder::concatenate(const Tensors& pieces, size_t axis) {
  if (pieces.size() == 1) return pieces[0];
  return add(CONCATENATION, pieces,
             editor_.make(schema::CreateConcatenationOptions, static_cast<int32_t>(axis),
                          Activation::NONE),
             pieces[0]);
}

Tensor Rebuilder::gather(Tensor x, size_t axis, Tensor indices) {
  return add(GATHER, {x, indices},
             editor_.make(schema::CreateGatherOptions, static_cast<int32_t>(axis), 0), x);
}

Tensor Rebuilder::gather(Tensor x, size_t axis, const Numbers& indices) {
  return gather(x, axis, editor_.int32s(indices));
}

Tensor Rebuilder::broadcast(Tensor x, const Dims& dims) {
  if (at_rank(dims_of(x), dims.size()) == dims) return reshape(x, dims);
  return add(BROADCAST_TO, {x, list(dims)}, {}, x);
}

Dims around(const Dims& dims, size_t axis) {
  return {product(part(dims, 0, axis)), dims[axis], product(part(dims, axis + 1))};
}

Dims at_rank(const Dims& dims, size_t rank) {
  return Dims(rank - std::min(rank, dims.size()), 1) + dims;
}

Numbers sequence(int64_t count, int64_t start, int64_t stride) {
  Rebuilder::require(count <= longest_sequence);
  Numbers numbers;
  for (int64_t i = 0; i < count; ++i) numbers.push_back(start + i * stride);
  return numbers;
}

}  // namespace shaper::forms
