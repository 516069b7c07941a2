#include "passes/edit/patch.h"

#include <algorithm>

#include "ir/operators/default_options.h"
#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"
#include "passes/edit/reshape_target.h"
#include "passes/edit/result_folding.h"

namespace shaper {
namespace {

constexpr size_t longest_name_stem = 96;
/// A lowering computes an operator of constants at once if its result takes at most this many
/// bytes.
constexpr size_t most_bytes_stored = size_t{1} << 18;

ValueIds ids_of(const Tensors& tensors) {
  ValueIds ids(tensors.size());
  std::ranges::transform(tensors, ids.begin(), &Tensor::id);
  return ids;
}

}  // namespace

void require(bool condition, std::string_view otherwise) {
  if (!condition) throw DeadEnd(std::string(otherwise));
}

int64_t require_number(Dim size) {
  require(size.is_number(), "it needs a static size");
  return size.offset();
}

bool may_stand_for(const Fact& fact, const Fact& old) {
  const auto may_be_equal = [](Dim a, Dim b) { return a == b || !a.is_number() || !b.is_number(); };
  return fact.type == old.type &&
         (!fact.shape || !old.shape || std::ranges::equal(*fact.shape, *old.shape, may_be_equal));
}

Patch::Patch(Editor& editor, Operator root, Purpose purpose)
    : editor_(editor),
      module_(editor.module()),
      budget_(editor.budget()),
      place_(root.ref()),
      purpose_(purpose),
      growth_left_(budget_.growth_left()) {}

Patch::Patch(Editor& editor, Operator root, const Obstacle& obstacle)
    : Patch(editor, root, Purpose::lowering) {
  obstacle_ = &obstacle;
  for (const ValueId operand : root.node().operands) offer(tensor(operand));
}

const Target& Patch::target() const { return editor_.target(); }

Patch::Changes& Patch::changes() {
  if (!changes_) changes_ = std::make_unique<Changes>();
  return *changes_;
}

void Patch::start() {
  if (!start_) start_ = {.value = graph().values().size(), .node = graph().nodes().size()};
}

void Patch::clear() {
  growth_left_ = budget().growth_left();
  start_.reset();
  places_.clear();
  changes_.reset();
}

void Patch::discard() {
  if (start_) {
    editor_.truncate(place_.graph, start_->value, start_->node);
    offers_.reset();
  }
  clear();
}

Record Patch::with_option(Operator op, std::string_view name, int64_t value) {
  const TableType& type = *info(op.code()).options;
  return module_.storage.edited(type, op.node().options, [&](TableWriter& writer) {
    writer.scalar(type.find(name)->slot, value);
  });
}

Record Patch::reshape_options(Tensor target) { return new_shape_option(module_.storage, target); }

Value Patch::fresh_value(const Encoding& encoding) {
  const Operator place(module_, place_);
  std::string_view stem = place ? place.result().value().name : graph().name;
  if (stem.empty() || stem.size() > longest_name_stem) stem = info(place.code()).name;
  return {.name = stem,
          .extras = encoding.like.is_quantized()
                        ? Quantization(encoding.like.value()).copy(module_.storage)
                        : encoding.extras,
          .stored_type = encoding.type.value_or(TensorType::FLOAT32),
          .has_stored_type = encoding.type.has_value()};
}

Tensor Patch::add(Value value) {
  start();
  return tensor(graph().add_value(std::move(value)));
}

Operator Patch::add(Node node) {
  start();
  node.options = or_default_options(module_.storage, node.code, node.options);
  places_.push_back(place_.node);
  return editor_.add_aside(place_, std::move(node));
}

Tensors Patch::add_with_results(Node node, const std::function<Encoding(size_t)>& encoding_of) {
  for (size_t index = 0; index < node.results.size(); ++index)
    node.results[index] = add(fresh_value(encoding_of(index))).id();
  const Operator made = add(std::move(node));
  Tensors results = made.results();
  if (purpose_ != Purpose::lowering) return results;

  // Scales along an axis may not fit where a lowering moves the elements.
  require(Quantization(made.result().value()).is_uniform());
  if (constant_size(made.result()).value_or(SIZE_MAX) > most_bytes_stored ||
      !std::ranges::all_of(made.operands(), &Tensor::is_plain_constant))
    return results;
  const auto data = compute_results(*this, made);
  for (size_t index = 0; data && index < results.size(); ++index)
    results[index] = constant(results[index], results[index].dims(), (*data)[index]);
  return results;
}

Tensor Patch::op(OpCode code, const Tensors& operands, Record options, const Encoding& result) {
  return op(code, operands, options, result, 1).front();
}

Tensors Patch::op(OpCode code, const Tensors& operands, Record options, const Encoding& results,
                  size_t count) {
  return add_with_results(
      {.code = code, .options = options, .operands = ids_of(operands), .results = ValueIds(count)},
      [&](size_t /*index*/) { return results; });
}

Tensors Patch::copy(Operator op, const Tensors& operands, Record options) {
  Node node = op.node();
  node.options = options;
  node.operands = ids_of(operands);
  node.inherits_from = {};
  node.is_asked_for = false;
  if (purpose_ == Purpose::lowering && !op.is(OpCode::CUSTOM)) node.version = 1;
  return add_with_results(std::move(node), [&](size_t index) { return op.result(index); });
}

bool Patch::can_replace(Tensor result, Tensor with) const {
  if (with.value().is_variable()) return false;
  if (!result.value().is_output() || with.is_plain_constant()) return true;
  if (!with.value().producer || with.value().is_output() ||
      (changes_ && changes_->returned.contains(with.id())))
    return false;
  if (is_new(with)) return true;
  // LiteRT computes such a value while it prepares, and then cannot return it from a branch.
  if (with.value().fact.contents && !editor_.inference().is_entry(place_.graph)) return false;
  return editor_.effects().is_pure({place_.graph, with.value().producer});
}

void Patch::replace(Tensor result, Tensor with) {
  const bool is_alike = may_stand_for(with.value().fact, result.value().fact) &&
                        (with.is_float() || same_encoding(with, result));
  require(can_replace(result, with) && (is_alike || purpose_ == Purpose::required));
  if (result.value().is_output()) {
    if (with.is_plain_constant()) return make_constant(result, with.data());
    changes().returned.insert(with.id());
  }
  changes().replaced.emplace_back(result.id(), with.id());
}

void Patch::forward(Tensor result, Tensor with) {
  replace(result, can_replace(result, with) ? with : alias(with));
}

void Patch::replace(Operator op, const Tensors& elements) {
  for (size_t index = 0; index < elements.size(); ++index)
    forward(op.result(index), reshape(elements[index], op.result(index).dims()));
}

void Patch::make_constant(Tensor result, BufferId buffer) {
  changes().stored.emplace_back(result.id(), buffer);
}

Node& Patch::revision_of(Operator op) {
  const auto [entry, is_first] = changes().revised.try_emplace(op.ref().node, op.node());
  // The version that a file states may be one for types and ranks that a lowering does away with.
  if (is_first && purpose_ == Purpose::lowering && !op.is(OpCode::CUSTOM))
    entry->second.version = 1;
  return entry->second;
}

void Patch::change(Operator op, const Tensors& operands, Record options) {
  Node& node = revision_of(op);
  node.operands = ids_of(operands);
  node.options = options;
}

void Patch::set_operand(Operator op, size_t slot, Tensor value) {
  ValueIds& operands = revision_of(op).operands;
  operands.resize(std::max(operands.size(), slot + 1));
  operands[slot] = value.id();
}

void Patch::become(Operator op, OpCode code, const Tensors& operands, Record options) {
  change(op, operands, or_default_options(module_.storage, code, options));
  Node& node = revision_of(op);
  if (node.code == code) return;
  const int64_t debug_index = node.extras.as<schema::Operator>().debug_metadata_index();
  node.code = code;
  node.version = 1;
  node.custom_name = {};
  node.custom_options = {};
  node.intermediates.clear();
  node.extras = {};
  if (debug_index < 0) return;
  node.extras = module_.storage.record(table_type<schema::Operator>(), [&](TableWriter& writer) {
    writer.scalar(schema::Operator::VT_DEBUG_METADATA_INDEX, debug_index);
  });
}

void Patch::become_copy(Operator op, Operator inner, const Tensors& operands, Record options) {
  become(op, inner.code(), operands, options);
  int32_t& version = revision_of(op).version;
  version = std::max(version, inner.node().version);
}

void Patch::become_reshape(Operator op, Tensor input, Tensor target) {
  become(op, OpCode::RESHAPE, {input, target}, reshape_options(target));
}

}  // namespace shaper
