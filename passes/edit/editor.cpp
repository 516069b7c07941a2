#include "passes/edit/editor.h"

#include <algorithm>

#include "ir/operators/default_options.h"
#include "ir/tensor/constants.h"
#include "ir/tensor/quantization.h"
#include "ir/validate.h"
#include "passes/evaluate/kernels.h"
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

Dims sizes_at_rank(Tensor constant, size_t rank) {
  const Dims dims = *constant.shape();
  return Dims(rank - dims.size(), 1) + dims;
}

bool moves_elements(Tensor constant, std::vector<size_t> permutation) {
  const Dims dims = sizes_at_rank(constant, permutation.size());
  std::erase_if(permutation, [&](size_t axis) { return dims[axis] == 1; });
  return !std::ranges::is_sorted(permutation);
}

}  // namespace

Editor::Editor(Module& module, Inference& inference, Target target)
    : module_(module),
      inference_(inference),
      target_(std::move(target)),
      effects_(module, inference.calls()),
      budget_(module),
      origins_(unchanged_origins(module)) {}

Record Editor::with_option(Operator op, std::string_view name, int64_t value) {
  const TableType& type = *info(op.code()).options;
  return module_.storage.edited(type, op.node().options, [&](TableWriter& writer) {
    writer.scalar(type.find(name)->slot, value);
  });
}

// luci needs every tensor to have a name of its own.
std::string_view Editor::fresh_name(std::string_view stem, std::string_view kind) {
  const std::string name = fmt::format("{}/{}_{}", stem, kind, graph().values().size());
  return module_.storage.keep(std::string_view(name));
}

Value Editor::fresh_value(std::string_view kind, Tensor like) {
  const NodeId origin = origin_of(root_.node).made_for;
  const Tensor near = Operator(module_, root_).result();
  std::string_view stem = near.value().name;
  if (stem.empty() || stem.size() > longest_name_stem) stem = info(graph()[origin].code).name;
  return {
      .name = fresh_name(stem, kind),
      .extras = like.is_quantized() ? Quantization(like.value()).copy(module_.storage) : Record{},
      .stored_type = like.type(),
      .has_stored_type = static_cast<bool>(like)};
}

Tensor Editor::add_value(Value value) { return tensor(graph().add_value(std::move(value))); }

Tensor Editor::add_copy(const Value& value) {
  return add_value({.name = fresh_name(value.name, "inlined"),
                    .stored = value.stored,
                    .extras = value.extras,
                    .buffer = value.buffer,
                    .stored_type = value.stored_type,
                    .fact = value.producer ? Fact{} : value.fact});
}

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

Editor::Transposition Editor::transposition(Tensor constant,
                                            const std::vector<size_t>& permutation) {
  return {constant.buffer().data(), byte_width(constant.type()),
          *to_numbers(sizes_at_rank(constant, permutation.size())), permutation};
}

bool Editor::can_transpose(Tensor constant, const std::vector<size_t>& permutation) const {
  if (!constant.is_plain_constant() || byte_width(constant.type()) == 0 ||
      constant.shape()->size() > permutation.size() || Quantization(constant.value()).details())
    return false;
  return !moves_elements(constant, permutation) || budget_.allows_copy(constant) ||
         transpositions_.contains(transposition(constant, permutation));
}

BufferId Editor::transposed_buffer(Tensor constant, const std::vector<size_t>& permutation) {
  BufferId buffer = constant.value().buffer;
  if (moves_elements(constant, permutation)) {
    const auto [entry, is_new] = transpositions_.try_emplace(transposition(constant, permutation));
    if (is_new) {
      budget_.book_copy(constant);
      const Dims dims = sizes_at_rank(constant, permutation.size());
      const auto data = module_.storage.allocate(static_cast<size_t>(product(dims).offset()) *
                                                 byte_width(constant.type()));
      kernels::transpose(constant, dims, permutation, data);
      return entry->second = module_.add_buffer(data);
    }
    buffer = entry->second;
  }
  budget_.note_shared(module_.data(buffer));
  return buffer;
}

Tensor Editor::transposed(Tensor constant, const std::vector<size_t>& permutation) {
  const Dims before = sizes_at_rank(constant, permutation.size());
  Dims after;
  for (const size_t axis : permutation) after.push_back(before[axis]);
  Value value = fresh_value("const", constant);
  if (const Quantization quantization(constant.value()); quantization.is_per_axis()) {
    const size_t axis = quantization.axis() + before.size() - constant.shape()->size();
    const auto moved = std::ranges::find(permutation, axis) - permutation.begin();
    value.extras = quantization.with_axis(module_.storage, static_cast<size_t>(moved));
  }
  value.stored = module_.store(after);
  value.buffer = transposed_buffer(constant, permutation);
  value.fact = {.shape = after, .type = constant.type(), .visited = true};
  return add_value(std::move(value));
}

void Editor::raise_version(Operator op) {
  module_[op.ref()].version = std::max(op.node().version, least_version(op));
}

void Editor::infer(NodeId id) {
  has_edited_ = true;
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
  raise_version({module_, ref});
}

Operator Editor::add(Node node) {
  node.options = or_default_options(module_.storage, node.code, node.options);
  node.position = graph()[root_.node].position;
  const NodeId id = graph().add_node(std::move(node));
  origins_[root_.graph.index()].push_back({.made_for = origin_of(root_.node).made_for});
  infer(id);
  maybe_unread_.push_back(id);
  return {module_, {root_.graph, id}};
}

Tensor Editor::add(OpCode code, const std::vector<Tensor>& operands, Record options, Tensor like) {
  const Tensor result = add_value(fresh_value(info(code).name, like));
  add({.code = code, .options = options, .operands = ids_of(operands), .results = {result.id()}});
  return result;
}

std::vector<Tensor> Editor::add_several(OpCode code, const std::vector<Tensor>& operands,
                                        Record options, size_t count, Tensor like) {
  std::vector<Tensor> results(count);
  for (Tensor& result : results) result = add_value(fresh_value(info(code).name, like));
  add({.code = code, .options = options, .operands = ids_of(operands), .results = ids_of(results)});
  return results;
}

Operator Editor::add_like(Operator op, const std::vector<Tensor>& operands, Record options) {
  Node node = op.node();
  node.options = options;
  node.operands = ids_of(operands);
  for (ValueId& result : node.results)
    result = add_value(fresh_value(info(node.code).name, tensor(result))).id();
  return add(std::move(node));
}

void Editor::set_input(Tensor old, Tensor value) {
  std::vector<ValueId> inputs = graph().inputs();
  std::ranges::replace(inputs, old.id(), value.id());
  graph().set_inputs(std::move(inputs));
  has_edited_ = true;
  std::swap(graph()[old.id()].name, graph()[value.id()].name);
  graph()[old.id()].buffer = BufferId{0};
  if (auto names = graph().size_names.extract(old.id()))
    graph().size_names[value.id()] = std::move(names.mapped());
  redirect_ports(&Signature::inputs, old.id(), value.id());
}

void Editor::redirect_ports(std::vector<Signature::Port> Signature::* side, ValueId from,
                            ValueId to) {
  for (Signature& signature : module_.signatures) {
    for (Signature::Port& port : signature.*side) {
      if (signature.graph == root_.graph && port.value == from) port.value = to;
    }
  }
  module_.cached_directory.reset();
}

void Editor::set_output(size_t index, Tensor value) {
  std::vector<ValueId> outputs = graph().outputs();
  const ValueId old = std::exchange(outputs[index], value.id());
  graph().set_outputs(std::move(outputs));
  has_edited_ = true;
  if (!graph()[old].is_input && !graph()[old].is_output())
    std::swap(graph()[old].name, graph()[value.id()].name);
  redirect_ports(&Signature::outputs, old, value.id());
  release(old);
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

void Editor::become_copy(Operator op, Operator inner, const std::vector<Tensor>& operands,
                         Record options) {
  const Tensor result = op.result();
  const int32_t version = inner.node().version;
  become(op, inner.code(), operands, options);
  Node& made = graph()[result.value().producer];
  made.version = std::max(made.version, version);
}

void Editor::change(Operator op, const std::vector<Tensor>& operands, Record options) {
  const ValueIds old = op.node().operands;
  for (size_t slot = 0; slot < operands.size(); ++slot)
    graph().set_operand(op.ref().node, slot, operands[slot].id());
  graph()[op.ref().node].options = options;
  for (const ValueId operand : old) release(operand, op.ref().node);
  infer(op.ref().node);
}

void Editor::set_operand(Operator op, size_t slot, Tensor value) {
  const ValueId old = op.node().operand(slot);
  graph().set_operand(op.ref().node, slot, value.id());
  release(old, op.ref().node);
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
  has_edited_ = true;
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

void Editor::make_constant(Tensor result, BufferId buffer) {
  has_edited_ = true;
  detach(result.id());
  Value& value = graph()[result.id()];
  value.buffer = buffer;
  value.stored = module_.store(value.fact.shape);
  value.fact.contents = nullptr;
  // Beside a computed target the option is a leftover, but beside a constant it is a second claim.
  if (result.type() == TensorType::INT32 && result.shape()->size() == 1) {
    for (const Use use : value.uses) {
      const Operator reader(module_, {root_.graph, use.node});
      if (reader.is(OpCode::RESHAPE) && use.slot == reader.slot(Role::target) &&
          reader.node().options)
        graph()[use.node].options = reshape_options(result);
    }
  }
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
void Editor::release(ValueId value, NodeId reader) {
  if (!value || !graph()[value].producer) return;
  if (reader)
    origin_of(origin_of(graph()[value].producer).made_for).absorbed_by = origin_of(reader).made_for;
  maybe_unread_.push_back(graph()[value].producer);
  if (graph()[value].uses.size() == 1) revisit_readers(value, pattern_reach);
}

void Editor::erase(Operator op) {
  has_edited_ = true;
  const ValueIds operands = op.node().operands;
  graph().erase(op.ref().node);
  for (const ValueId operand : operands) release(operand, op.ref().node);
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

// The writer gets a copy to overwrite. Of the operators that never work in place, these two keep
// any shape, and between them each runtime has one for the types that it knows.
void Editor::repair(const InPlaceHazard& hazard) {
  begin(hazard.writer);
  const Tensor x = Operator(module_, hazard.writer).operand(hazard.slot);
  const bool has_maximum = x.is_float() || (x.is_quantized() && byte_width(x.type()) > 0);
  const Tensor copy =
      has_maximum ? add(OpCode::MAXIMUM, {x, x}, {}, x)
                  : add(OpCode::CAST, {x}, make(schema::CreateCastOptions, x.type(), x.type()), x);
  // The writer's facts stay as they are. In a branch that never runs, its rule may not hold.
  graph().set_operand(hazard.writer.node, hazard.slot, copy.id());
}

void Editor::finish(const Listener& listener) {
  for (Graph& each : module_.graphs) each.sort();
  for (const InPlaceHazard& hazard : find_in_place_hazards(module_)) {
    if (listener.trace)
      listener.trace(fmt::format("copied an operand of {}", describe(module_, hazard.writer)));
    repair(hazard);
  }
  module_.adopt_facts();
  compact(module_, origins_, has_edited_, listener);
}

}  // namespace shaper
