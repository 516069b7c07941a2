#include "passes/analysis/comparison.h"

#include <algorithm>
#include <cmath>

#include "ir/handles.h"
#include "ir/tensor/compression.h"
#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

bool same_stated_sizes(const Shape& a, const Shape& b) {
  if (!a || !b) return a.has_value() == b.has_value();
  return std::ranges::equal(*a, *b, {}, &Dim::number, &Dim::number);
}

/// Records of the two formats are of two types, so this looks at the fields that both have.
bool same_quantization(const Value& a, const Value& b) {
  if (!a.is_quantized() || !b.is_quantized()) return a.is_quantized() == b.is_quantized();
  const Quantization x(a);
  const Quantization y(b);
  return std::ranges::equal(x.scales(), y.scales()) && x.zero_points() == y.zero_points() &&
         (!x.is_per_axis() || x.axis() == y.axis()) && same_contents(x.details(), y.details());
}

bool same_tensor_type(Tensor a, Tensor b) {
  return a.type() == b.type() && same_stated_sizes(a.shape(), b.shape()) &&
         a.value().is_variable() == b.value().is_variable() &&
         same_quantization(a.value(), b.value());
}

bool same_signature(const Module& first, const Signature& a, const Module& second,
                    const Signature& b) {
  const auto places = [](const std::vector<Signature::Port>& ports,
                         const std::vector<ValueId>& all) {
    std::map<std::string_view, ptrdiff_t> by_name;
    for (const auto& [name, value] : ports)
      by_name[name] = std::ranges::find(all, value) - all.begin();
    return by_name;
  };
  return a.key == b.key && a.graph == b.graph &&
         places(a.inputs, first[a.graph].inputs()) == places(b.inputs, second[b.graph].inputs()) &&
         places(a.outputs, first[a.graph].outputs()) ==
             places(b.outputs, second[b.graph].outputs());
}

/// Where a tensor's data lies, if that is in another file.
auto external_place(const Module& module, const Value& value) {
  std::tuple<std::string, uint64_t, uint64_t, std::string> place;
  const auto& model = module.extras.as<schema::tflite::Model>();
  const auto* groups = model.external_buffer_groups();
  if (!value.traits.external || model.external_buffers() == nullptr) return place;
  for (const auto* buffer : *model.external_buffers()) {
    if (buffer->id() != value.extras.scalar("external_buffer")) continue;
    const bool has_group = groups != nullptr && buffer->group() < groups->size();
    place = {has_group ? flatbuffers::GetString(groups->Get(buffer->group())->name()) : "",
             buffer->offset(), buffer->length(), flatbuffers::GetString(buffer->packing())};
  }
  return place;
}

/// The width of the indices and the table of values, of each tensor that TFLite Micro decompresses.
using ValueTables = std::map<ValueRef, std::pair<uint8_t, std::string_view>>;

ValueTables value_tables_of(const Module& module) {
  ValueTables tables;
  const Compression lists = read_compression(module).value_or(Compression{});
  for (const GraphId graph : GraphId::first(lists.size())) {
    for (const CompressedTensor& each : lists[graph.index()])
      tables[{graph, each.tensor}] = {each.index_bits, as_text(module.read(each.values))};
  }
  return tables;
}

/// A module, with what the comparison of each subgraph needs to know of the whole.
struct ComparedModule {
  explicit ComparedModule(const Module& compared)
      : module(compared), tables(value_tables_of(compared)) {
    for (const Graph& graph : module.graphs)
      has_state |= std::ranges::any_of(
          graph.schedule(), [&](NodeId node) { return graph[node].has(Trait::stateful); });
  }

  /// All that it takes to decode a constant's buffer, but for its sparsity.
  [[nodiscard]] auto storage_of(Tensor tensor) const {
    const auto table = tables.find(tensor.ref());
    return std::tuple(tensor.buffer().size(), tensor.value().traits.compressed,
                      external_place(module, tensor.value()),
                      table != tables.end() ? table->second : ValueTables::mapped_type{});
  }

  /// Whether its place among other such operators may change the results.
  [[nodiscard]] bool is_ordered(const Node& node) const {
    if (node.code == OpCode::VAR_HANDLE) return false;
    return node.has(Trait::stateful) || node.has(Trait::reads_state) ||
           (has_state && info(node.code).calls_subgraphs);
  }

  const Module& module;
  ValueTables tables;
  bool has_state = false;
};

class GraphComparison {
 public:
  GraphComparison(const ComparedModule& first, const ComparedModule& second, GraphId id,
                  std::vector<Difference>& found)
      : our_whole_(first),
        their_whole_(second),
        first_(first.module),
        second_(second.module),
        id_(id),
        ours_(first_[id]),
        theirs_(second_[id]),
        found_(found),
        twins_(ours_.values().size()),
        is_paired_(theirs_.nodes().size()) {}

  void run() {
    compare_ports(Kind::inputs, ours_.inputs(), theirs_.inputs());
    compare_ports(Kind::outputs, ours_.outputs(), theirs_.outputs());
    for (size_t i = 0; i < std::min(ours_.inputs().size(), theirs_.inputs().size()); ++i)
      twins_[ours_.inputs()[i].index()] = theirs_.inputs()[i];
    std::vector<NodeId> partners = pair_operators();
    part_reordered(partners);
    for (const NodeId node : ours_.schedule()) compare_operators(node, partners[node.index()]);
    for (const NodeId node : theirs_.schedule()) {
      if (!is_paired_[node.index()]) note(Kind::lone_operator, {NodeId{}, node});
    }
    for (size_t i = 0; i < std::min(ours_.outputs().size(), theirs_.outputs().size()); ++i)
      compare_sources({}, ours_.outputs()[i], theirs_.outputs()[i]);
  }

 private:
  using Kind = Difference::Kind;
  using Nodes = std::array<NodeId, 2>;

  void note(Kind kind, Nodes nodes = {}, std::array<ValueId, 2> values = {}) {
    found_.push_back({.kind = kind, .graph = id_, .nodes = nodes, .values = values});
  }
  [[nodiscard]] Tensor our(ValueId id) const { return {first_, {id_, id}}; }
  [[nodiscard]] Tensor their(ValueId id) const { return {second_, {id_, id}}; }

  void compare_ports(Kind count, const std::vector<ValueId>& a, const std::vector<ValueId>& b) {
    if (a.size() != b.size()) note(count);
    const bool is_named = id_.index() == 0 || !first_.directory().signatures(id_).empty();
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if ((is_named && ours_[a[i]].name != theirs_[b[i]].name) ||
          !same_tensor_type(our(a[i]), their(b[i])))
        note(Kind::port, {}, {a[i], b[i]});
    }
  }

  /// By the names of their results where those are unique, and the rest in their order by kind.
  std::vector<NodeId> pair_operators() {
    std::vector<NodeId> partners(ours_.nodes().size());
    for (const bool by_name : {true, false}) {
      const auto key = [&](const Module& module, NodeId node) {
        const Operator op(module, {id_, node});
        return std::tuple(op.code(), op.node().custom_name,
                          by_name ? op.result().value().name : "");
      };
      std::multimap<decltype(key(first_, {})), NodeId> free;
      for (const NodeId node : theirs_.schedule()) {
        if (!is_paired_[node.index()]) free.emplace(key(second_, node), node);
      }
      for (const NodeId node : ours_.schedule()) {
        const auto wanted = key(first_, node);
        const auto match = free.lower_bound(wanted);
        if (partners[node.index()] || match == free.end() || match->first != wanted) continue;
        partners[node.index()] = match->second;
        is_paired_[match->second.index()] = true;
        free.erase(match);
      }
    }
    return partners;
  }

  /// An operator that uses state at another time counts as removed, and added elsewhere.
  void part_reordered(std::vector<NodeId>& partners) {
    std::vector<size_t> turns(theirs_.nodes().size());
    size_t count = 0;
    for (const NodeId node : theirs_.schedule()) turns[node.index()] = count++;
    size_t latest = 0;
    for (const NodeId node : ours_.schedule()) {
      NodeId& partner = partners[node.index()];
      if (!partner || !our_whole_.is_ordered(ours_[node])) continue;
      latest = std::max(latest, turns[partner.index()]);
      if (turns[partner.index()] < latest) is_paired_[std::exchange(partner, {}).index()] = false;
    }
  }

  /// They hold the scales inside a quantised LSTM.
  void compare_intermediates(Nodes both, const std::vector<ValueId>& a,
                             const std::vector<ValueId>& b) {
    if (a.size() != b.size()) return note(Kind::options, both);
    for (size_t i = 0; i < a.size(); ++i) {
      if (!same_quantization(our(a[i]).value(), their(b[i]).value()))
        note(Kind::tensor, {}, {a[i], b[i]});
    }
  }

  void compare_operators(NodeId node, NodeId partner) {
    const Nodes both{node, partner};
    if (!partner) return note(Kind::lone_operator, both);
    const Node& a = ours_[node];
    const Node& b = theirs_[partner];
    if (!same_contents(a.options, b.options) || a.results.size() != b.results.size() ||
        !std::ranges::equal(a.custom_options, b.custom_options))
      note(Kind::options, both);
    compare_intermediates(both, a.intermediates, b.intermediates);
    // Circle's runtimes ignore versions, and a conversion may raise them.
    if (a.version != b.version && first_.format == second_.format) note(Kind::version, both);
    for (size_t slot = 0; slot < std::max(a.operands.size(), b.operands.size()); ++slot)
      compare_sources(both, a.operand(slot), b.operand(slot));
    for (size_t slot = 0; slot < std::min(a.results.size(), b.results.size()); ++slot) {
      const ValueId x = a.results[slot];
      const ValueId y = b.results[slot];
      if (!x || !y) continue;
      twins_[x.index()] = y;
      if (!ours_[x].is_output() && !same_tensor_type(our(x), their(y)))
        note(Kind::tensor, {}, {x, y});
    }
  }

  void compare_sources(Nodes readers, ValueId x, ValueId y) {
    const auto is_stored = [](Tensor t) { return t && !t.is_computed(); };
    if (x ? y && twins_[x.index()] == y : !y) return;
    if (!is_stored(our(x)) || !is_stored(their(y))) return note(Kind::wiring, readers, {x, y});
    twins_[x.index()] = y;
    if (!same_tensor_type(our(x), their(y))) return note(Kind::tensor, {}, {x, y});
    compare_data(our(x), their(y));
  }

  void compare_data(Tensor a, Tensor b) {
    if (our_whole_.storage_of(a) != their_whole_.storage_of(b) ||
        !same_contents(a.value().sparsity(), b.value().sparsity()))
      return note(Kind::data, {}, {a.id(), b.id()});
    bool differs = false;
    float largest = 0;
    a.read_beside(b, [&](Bytes piece, Bytes other) {
      if (as_text(piece) == as_text(other)) return true;
      differs = true;
      for (size_t at = 0; a.is_float() && at + sizeof(float) <= piece.size(); at += sizeof(float))
        largest = std::fmax(largest, std::abs(load<float>(&piece[at]) - load<float>(&other[at])));
      return a.is_float();
    });
    if (!differs) return;
    note(Kind::data, {}, {a.id(), b.id()});
    found_.back().largest = largest;
  }

  const ComparedModule& our_whole_;
  const ComparedModule& their_whole_;
  const Module& first_;
  const Module& second_;
  GraphId id_;
  const Graph& ours_;
  const Graph& theirs_;
  std::vector<Difference>& found_;
  std::vector<ValueId> twins_;   ///< For each of our tensors.
  std::vector<bool> is_paired_;  ///< For each of their operators.
};

}  // namespace

std::vector<Difference> compare_modules(const Module& first, const Module& second) {
  std::vector<Difference> found;
  if (first.graphs.size() != second.graphs.size()) found.push_back({Difference::Kind::subgraphs});
  const auto same = [&](const Signature& a, const Signature& b) {
    return same_signature(first, a, second, b);
  };
  if (!std::ranges::equal(first.signatures, second.signatures, same))
    found.push_back({Difference::Kind::signatures});
  const ComparedModule ours(first);
  const ComparedModule theirs(second);
  for (const GraphId id : GraphId::first(std::min(first.graphs.size(), second.graphs.size())))
    GraphComparison(ours, theirs, id, found).run();
  return found;
}

}  // namespace shaper
