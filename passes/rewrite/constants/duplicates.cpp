// Operators and constants that are there twice. Each is looked up by a hash of all that must be
// equal, so the time does not grow with the number of a value's readers.

#include <algorithm>

#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// As operands, larger constants are equal only where they share their buffer, so that weights are
/// not read.
constexpr size_t most_bytes_compared = 1024;

uint64_t mix(uint64_t hash, uint64_t next) {
  const uint64_t spread = (hash * 0x9e3779b97f4a7c15U + next + 1) * 0xbf58476d1ce4e5b9U;
  return spread ^ (spread >> 31U);
}

uint64_t hash_of(Bytes bytes) {
  return bytes.empty() ? 0 : std::hash<std::string_view>{}(as_text(bytes));
}

/// Fields at their default add nothing, as `same_contents` takes them for absent.
uint64_t hash_of(Record record) {
  if (!record) return 0;
  uint64_t hash = 0;
  for (const Field& field : record.type()->fields) {
    uint64_t own = 0;
    switch (field.kind) {
      case Field::Kind::scalar:
      case Field::Kind::tag:
        own = static_cast<uint64_t>(record.scalar(field)) ^
              static_cast<uint64_t>(field.default_value);
        break;
      case Field::Kind::string:
      case Field::Kind::scalars: own = hash_of(record.bytes(field)); break;
      case Field::Kind::tables:
        for (const Record child : record.children(field)) own = mix(own, hash_of(child));
        break;
      default: own = hash_of(record.child(field));
    }
    if (own != 0) hash = mix(mix(hash, field.slot), own);
  }
  return hash;
}

/// The sizes with -1 for each dynamic one. Two equal operators whose sizes depend on data have
/// symbols of their own for them, while some that differ do so only in their stored shapes.
Shape outline(Tensor tensor) {
  Shape shape = tensor.shape();
  if (shape) std::ranges::replace_if(*shape, [](Dim size) { return !size.is_number(); }, -1);
  return shape;
}

bool same_form(Tensor a, Tensor b) { return same_encoding(a, b) && outline(a) == outline(b); }

uint64_t hash_of_form(Tensor tensor) {
  uint64_t hash = mix(static_cast<uint64_t>(tensor.type()),
                      tensor.is_quantized() ? hash_of(tensor.value().quantization()) : 0);
  for (const Dim size : outline(tensor).value_or(Dims{}))
    hash = mix(hash, static_cast<uint64_t>(size.offset()));
  return hash;
}

bool same_constant(Tensor a, Tensor b, size_t most_bytes) {
  if (!a.is_plain_constant() || !b.is_plain_constant() || !same_form(a, b)) return false;
  if (a.buffer().data() == b.buffer().data()) return true;
  if (a.buffer().size() > most_bytes || a.buffer().size() != b.buffer().size()) return false;
  return a.read_beside(b, [](Bytes one, Bytes other) { return as_text(one) == as_text(other); });
}

uint64_t hash_of_data(Tensor constant) {
  uint64_t hash = 0;
  constant.read_in_pieces([&](Bytes piece) {
    hash = mix(hash, hash_of(piece));
    return true;
  });
  return hash;
}

uint64_t hash_of_operand(Tensor operand) {
  if (!operand.is_plain_constant()) return operand.id().index();
  const Bytes buffer = operand.buffer();
  return mix(hash_of_form(operand), buffer.size() <= most_bytes_compared
                                        ? hash_of_data(operand)
                                        : std::hash<const uint8_t*>{}(buffer.data()));
}

uint64_t hash_of(Operator op) {
  const Node& node = op.node();
  uint64_t hash = mix(op.ref().graph.index(), static_cast<uint64_t>(node.code));
  for (const uint64_t part :
       {hash_of(node.options), hash_of(bytes_of(node.custom_name)), hash_of(node.custom_options)})
    hash = mix(hash, part);
  for (size_t slot = 0; slot < node.operands.size(); ++slot)
    hash = mix(hash, hash_of_operand(op.operand(slot)));
  for (size_t index = 0; index < node.results.size(); ++index)
    hash = mix(hash, hash_of_form(op.result(index)));
  return hash;
}

bool same_computation(Operator a, Operator b) {
  const Node& one = a.node();
  const Node& other = b.node();
  if (one.erased || other.erased || a.ref().graph != b.ref().graph || one.code != other.code ||
      one.operands.size() != other.operands.size() || one.custom_name != other.custom_name ||
      one.results.size() != other.results.size() || !same_contents(one.options, other.options) ||
      !std::ranges::equal(one.custom_options, other.custom_options))
    return false;
  for (size_t index = 0; index < one.results.size(); ++index) {
    if (!same_form(a.result(index), b.result(index))) return false;
  }
  return std::ranges::equal(a.operands(), b.operands(), [](Tensor x, Tensor y) {
    return x == y || same_constant(x, y, most_bytes_compared);
  });
}

/// Lets the readers of `copy` read `original`, for all results or for none.
bool merge(Patch& patch, Operator copy, Operator original) {
  const size_t count = copy.node().results.size();
  for (size_t index = 0; index < count; ++index) {
    if (!patch.can_replace(copy.result(index), original.result(index))) return false;
  }
  for (size_t index = 0; index < count; ++index)
    patch.replace(copy.result(index), original.result(index));
  return true;
}

bool merge_into_earlier(Patch& patch, Operator op, Operator twin) {
  return twin.node().position <= op.node().position ? merge(patch, op, twin)
                                                    : merge(patch, twin, op);
}

/// Intermediates carry quantisation parameters of their own.
bool may_merge(const Patch& patch, Operator op) {
  return !op.node().results.empty() && op.node().intermediates.empty() &&
         patch.editor().effects().is_pure(op.ref());
}

/// ATTENTION writes into its caches, which look like constants.
bool may_be_written(const Graph& graph, Tensor constant) {
  return std::ranges::any_of(constant.value().uses,
                             [&](Use use) { return graph[use.node].code == OpCode::ATTENTION; });
}

}  // namespace

// a = f(x), b = f(x)  ->  a = f(x), for a pure f with the same options and result encodings. The
// earlier one stays, as it comes before the readers of both. Two outputs of the graph stay apart.
void common_subexpression_elimination(Patch& patch, Operator op) {
  // Most operators are alone in reading their first operand, and go unrecorded. Should a twin come
  // to read it too, it finds them at the head of the readers.
  if (const Tensor lead = op.operand(0); lead && !lead.is_plain_constant()) {
    const auto& uses = lead.value().uses;
    if (std::ranges::all_of(uses, [&](Use use) { return use.node == op.ref().node; })) return;
    const Operator first = patch.reader(uses[0]);
    if (first != op && same_computation(op, first) && may_merge(patch, op) &&
        may_merge(patch, first) && merge_into_earlier(patch, op, first))
      return;
  }
  if (!may_merge(patch, op)) return;
  NodeRef& known =
      Rewriter::of(patch).duplicates().nodes.try_emplace(hash_of(op), op.ref()).first->second;
  if (known == op.ref()) return;
  const Operator twin(patch.module(), known);
  const bool is_twin = same_computation(op, twin);
  if (!is_twin || twin.node().position > op.node().position) known = op.ref();
  if (is_twin) merge_into_earlier(patch, op, twin);
}

// Readers of constants with the same shape, encoding and bytes all read the first of them.
void remove_duplicate_const(Patch& patch, Operator op) {
  const GraphId graph = op.ref().graph;
  DuplicateIndex& known = Rewriter::of(patch).duplicates();

  for (const Tensor constant : op.operands()) {
    const ValueRef ref{graph, constant.id()};
    if (!constant.is_plain_constant() || !known.hashed_constants.insert(ref).second ||
        may_be_written(patch.module()[graph], constant))
      continue;
    const uint64_t hash = mix(mix(graph.index(), hash_of_form(constant)), hash_of_data(constant));
    const ValueRef first = known.constants.try_emplace(hash, ref).first->second;
    if (first == ref || first.graph != graph || constant.value().is_output() ||
        !same_constant(constant, patch.tensor(first.value), SIZE_MAX))
      continue;
    patch.replace(constant, patch.tensor(first.value));
  }
}

}  // namespace shaper::rewrite
