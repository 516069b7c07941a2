#include "passes/edit/editor.h"

#include <algorithm>

#include "ir/constants.h"
#include "ir/made_records.h"
#include "ir/validate.h"
#include "passes/target/rank_limits.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

/// A pattern may be rooted this many nodes below the one that changed.
constexpr int pattern_reach = 3;
/// Past this many, a value's readers are too many to visit again on each change near it.
constexpr size_t most_readers_revisited = 8;
/// Past this many, a node's results are too many to check each time that one loses a reader.
constexpr size_t most_results_checked = 16;
constexpr size_t longest_name_stem = 96;

ValueIds ids_of(const std::vector<Tensor>& tensors) {
  ValueIds ids(tensors.size());
  std::ranges::transform(tensors, ids.begin(), &Tensor::id);
  return ids;
}

std::vector<int32_t> narrowed_to_int32(std::span<const int64_t> numbers) {
  std::vector<int32_t> narrow(numbers.size());
  std::ranges::transform(numbers, narrow.begin(),
                         [](int64_t x) { return static_cast<int32_t>(x); });
  return narrow;
}

}  // namespace

Editor::Editor(Module& module, Inference& inference, Format target)
    : module_(module),
      inference_(inference),
      target_(target),
      effects_(module),
      copies_(module),
      budget_(module),
      origins_(unchanged_origins(module)) {}

Record Editor::with_option(Operator op, std::string_view name, int64_t value) {
  return shaper::with_option(module_.storage, op.node(), name, value);
}

// luci needs every tensor to have a name of its own.
Value Editor::fresh_value(std::string_view kind, Tensor like) {
  const NodeId origin = origins_[root_.graph.index()][root_.node.index()];
  const Tensor near = Operator(module_, root_).result();
  std::string_view stem = near.value().name;
  if (stem.empty() || stem.size() > longest_name_stem) stem = info(graph()[origin].code).name;
  const std::string name = fmt::format("{}/{}_{}", stem, kind, graph().values().size());
  return {.name = module_.storage.keep(std::string_view(name)),
          .extras = quantized_like(module_.storage, like.value()),
          .stored_type = like.type(),
          .has_stored_type = static_cast<bool>(like)};
}

Tensor Editor::add_value(Value value) { return tensor(graph().add_value(std::move(value))); }

Tensor Editor::constant(TensorType type, const Dims& dims, Bytes data, Tensor like) {
  Value value = fresh_value("const", like);
  value.stored = module_.store(dims);
  value.stored_type = type;
  value.has_stored_type = true;
  value.buffer = module_.add_buffer(data);
  value.fact = {.shape = dims, .type = type, .visited = true};
  return add_value(std::move(value));
}

Tensor Editor::floats(const Dims& dims, std::span<const float> elements) {
  return constant(TensorType::FLOAT32, dims, module_.storage.keep(bytes_of(elements)));
}

Tensor Editor::int32s(const Dims& dims, std::span<const int64_t> elements) {
  const std::vector<int32_t> narrow = narrowed_to_int32(elements);
  return constant(TensorType::INT32, dims, module_.storage.keep(bytes_of(narrow)));
}

void Editor::infer(NodeId id) {
  const NodeRef ref{root_.graph, id};
  self_check("an edit", [&] { validate(module_, ref); });
  inference_.update(ref);
  effects_.mark(ref);
  inference_.worklist().push_for_rewriting(ref);
  for (const ValueId result : graph()[id].results) {
    if (!result) continue;
    Value& value = graph()[result];
    if (!value.stored.ranked) value.stored = module_.store(value.fact.shape);
    value.stored_type = value.fact.type;
    value.has_stored_type = true;
    revisit_readers(result, pattern_reach);
  }
  graph()[id].version = std::max(graph()[id].version, least_version(Operator(module_, ref)));
}

Operator Editor::add(Node node) {
  node.options = or_default_options(module_.storage, node.code, node.options);
  node.position = graph()[root_.node].position;
  const NodeId id = graph().add_node(std::move(node));
  auto& origins = origins_[root_.graph.index()];
  origins.push_back(origins[root_.node.index()]);
  infer(id);
  maybe_unread_.push_back(id);
  return {module_, {root_.graph, id}};
}

Tensor Editor::add(OpCode code, const std::vector<Tensor>& operands, Record options, Tensor like) {
  const Tensor result = add_value(fresh_value(info(code).name, like));
  add({.code = code, .options = options, .operands = ids_of(operands), .results = {result.id()}});
  return result;
}

void Editor::become(Operator op, OpCode code, const std::vector<Tensor>& operands, Record options) {
  const Node& old = op.node();
  Node node{.code = code, .options = options, .operands = ids_of(operands), .results = old.results};
  if (code == old.code) node.version = old.version;
  if (const int64_t index = old.extras.as<schema::Operator>().debug_metadata_index(); index >= 0) {
    node.extras = module_.storage.record(table_type<schema::Operator>(), [&](TableWriter& writer) {
      writer.scalar(schema::Operator::VT_DEBUG_METADATA_INDEX, index);
    });
  }
  erase(op);
  // Readers of another node than the root may come before the root.
  const NodeRef root = std::exchange(root_, op.ref());
  add(std::move(node));
  root_ = root;
}

void Editor::change(Operator op, const std::vector<Tensor>& operands, Record options) {
  const ValueIds old = op.node().operands;
  for (size_t slot = 0; slot < operands.size(); ++slot)
    graph().set_operand(op.ref().node, slot, operands[slot].id());
  graph()[op.ref().node].options = options;
  for (const ValueId operand : old) release(operand);
  infer(op.ref().node);
}

void Editor::set_operand(Operator op, size_t slot, Tensor value) {
  const ValueId old = op.node().operand(slot);
  graph().set_operand(op.ref().node, slot, value.id());
  release(old);
  infer(op.ref().node);
}

Record Editor::reshape_options(Tensor target) {
  const auto sizes = target.is_plain_constant() ? target.numbers() : std::nullopt;
  if (!sizes || sizes->size() > longest_new_shape) return {};
  const std::vector<int32_t> narrow = narrowed_to_int32(*sizes);
  return make(schema::CreateReshapeOptionsDirect, &narrow);
}

Tensor Editor::reshape(Tensor input, std::span<const int64_t> target) {
  const Tensor sizes = int32s(target);
  return add(OpCode::RESHAPE, {input, sizes}, reshape_options(sizes), input);
}

void Editor::become_reshape(Operator op, Tensor input, std::span<const int64_t> target) {
  const Tensor sizes = int32s(target);
  become(op, OpCode::RESHAPE, {input, sizes}, reshape_options(sizes));
}

void Editor::set_target(Operator reshape, std::span<const int64_t> target) {
  set_target(reshape, int32s(target));
}

void Editor::set_target(Operator reshape, Tensor target) {
  change(reshape, {reshape[Role::input], target}, reshape_options(target));
}

bool Editor::can_replace(Tensor result, Tensor with) const {
  if (with.value().is_variable()) return false;
  if (!result.value().is_output() || with.is_plain_constant()) return true;
  // LiteRT computes such a value while it prepares, and then cannot return it from a branch.
  if (with.value().fact.contents && !inference_.is_entry(root_.graph)) return false;
  return with.producer() && !with.value().is_output() && effects_.is_pure(with.producer().ref());
}

void Editor::redirect(ValueId from, ValueId to) {
  while (!graph()[from].uses.empty()) {
    const Use use = graph()[from].uses.back();
    graph().set_operand(use.node, use.slot, to);
    inference_.worklist().push({root_.graph, use.node});
    for (const ValueId next : graph()[use.node].results) revisit_readers(next, pattern_reach - 1);
  }
}

// Leaves the producer a result that nothing reads, as runtimes need all of them.
void Editor::detach(ValueId result) {
  const NodeId producer = graph()[result].producer;
  Value unread = fresh_value("unused", tensor(result));
  unread.stored = graph()[result].stored;
  unread.fact = graph()[result].fact;
  const ValueId substitute = graph().add_value(std::move(unread));
  graph().set_result(producer, graph()[result].result_slot, substitute);
  maybe_unread_.push_back(producer);
}

void Editor::replace(Tensor result, Tensor with) {
  if (!result.value().is_output()) {
    redirect(result.id(), with.id());
    return release(result.id());
  }
  if (with.is_plain_constant()) return make_constant(result, with.data());
  // The output stays, and the producer of `with` makes it.
  detach(result.id());
  const NodeId producer = with.value().producer;
  graph().set_result(producer, with.value().result_slot, result.id());
  redirect(with.id(), result.id());
  inference_.worklist().push({root_.graph, producer});
  revisit_readers(result.id(), pattern_reach);
}

void Editor::make_constant(Tensor result, Bytes data) {
  detach(result.id());
  const BufferId buffer = module_.add_buffer(data);
  Value& value = graph()[result.id()];
  value.buffer = buffer;
  value.stored = module_.store(value.fact.shape);
  value.fact.contents = nullptr;
  inference_.worklist().push_readers({root_.graph, result.id()});
  revisit_readers(result.id(), pattern_reach);
}

void Editor::revisit_readers(ValueId value, int depth) {
  if (!value || depth == 0 || graph()[value].uses.size() > most_readers_revisited) return;
  for (const Use use : graph()[value].uses) {
    inference_.worklist().push_for_rewriting({root_.graph, use.node});
    if (graph()[use.node].results.size() == 1)
      revisit_readers(graph()[use.node].results[0], depth - 1);
  }
}

// A value that lost a reader may now have none, or just the one that a pattern asks for.
void Editor::release(ValueId value) {
  if (!value || !graph()[value].producer) return;
  maybe_unread_.push_back(graph()[value].producer);
  if (graph()[value].uses.size() == 1) revisit_readers(value, pattern_reach);
}

void Editor::erase(Operator op) {
  const ValueIds operands = op.node().operands;
  graph().erase(op.ref().node);
  for (const ValueId operand : operands) release(operand);
}

bool Editor::erase_if_unread(NodeId id) {
  const NodeRef ref{root_.graph, id};
  if (graph()[id].erased || graph().has_read_result(id) || !effects_.is_removable(ref))
    return false;
  erase({module_, ref});
  return true;
}

bool Editor::sweep(NodeRef node) {
  begin(node);
  const bool erased = erase_if_unread(node.node);
  end();
  return erased;
}

void Editor::end() {
  while (!maybe_unread_.empty()) {
    const NodeId id = maybe_unread_.back();
    maybe_unread_.pop_back();
    // A visit begins with the same test.
    if (graph()[id].results.size() > most_results_checked) {
      inference_.worklist().push_for_rewriting({root_.graph, id});
    } else {
      erase_if_unread(id);
    }
  }
}

}  // namespace shaper
