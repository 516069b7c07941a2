#include "passes/edit/shared_subgraphs.h"

#include <algorithm>
#include <map>

#include "ir/call_graph.h"
#include "ir/tensor/compression.h"
#include "passes/edit/compact.h"

namespace shaper {
namespace {

/// All callers of a subgraph share its variables and random generators.
bool is_copyable(const Module& module, const Graph& graph) {
  return std::ranges::none_of(graph.values(),
                              [&](const Value& value) {
                                return value.is_variable() || is_compressed(module, value);
                              }) &&
         std::ranges::none_of(graph.nodes(),
                              [](const Node& node) { return node.has(Trait::random); });
}

bool counts(const Node& node, Callers callers) {
  if (node.erased || node.code == OpCode::CALL_ONCE) return false;
  return callers == Callers::all || node.code == OpCode::IF || node.code == OpCode::WHILE;
}

/// Its two branches cannot both run in one call of an IF.
std::vector<GraphId> distinct_callees(const Node& node) {
  std::vector<GraphId> callees = node.callees();
  callees.erase(std::ranges::unique(callees).begin(), callees.end());
  return callees;
}

/// A node's options, with `map` applied to each subgraph that they name.
Record with_mapped_callees(Storage& storage, const Node& node,
                           const std::function<GraphId(GraphId)>& map) {
  std::vector<GraphId> callees = node.callees();
  std::ranges::transform(callees, callees.begin(), map);
  return with_callees(storage, node, callees);
}

class SubgraphCopier {
 public:
  SubgraphCopier(Module& module, Callers callers)
      : module_(module), callers_(callers), is_taken_(module.graphs.size()) {
    for (const Graph& graph : module.graphs) tensors_left_ += most_copies * graph.values().size();
  }

  void run() {
    const CallGraph calls(module_);
    std::vector<GraphId> roots;
    for (const GraphId id : module_.graph_ids()) {
      if (calls.is_called(id) && !calls.is_exposed(id)) continue;
      is_taken_[id.index()] = 1;
      roots.push_back(id);
    }
    for (const GraphId id : roots) separate_callees(id);
  }

 private:
  void separate_callees(GraphId id) {
    for (const NodeId node : std::vector(module_[id].callers())) {
      if (!counts(module_[id][node], callers_)) {
        for (const GraphId callee : module_[id][node].callees()) {
          if (std::exchange(is_taken_[callee.index()], 1) == 0) separate_callees(callee);
        }
        continue;
      }
      std::map<GraphId, GraphId> own;
      for (const GraphId callee : distinct_callees(module_[id][node])) own[callee] = take(callee);
      const Record options = with_mapped_callees(module_.storage, module_[id][node],
                                                 [&](GraphId callee) { return own.at(callee); });
      module_[id][node].options = options;
    }
  }

  GraphId take(GraphId id) {
    if (is_taken_[id.index()] != 0) {
      if (!is_copyable(module_, module_[id])) return id;
      const size_t tensors = module_[id].values().size() + 1;
      if (tensors > tensors_left_)
        fail("{}too many calls share this subgraph for each to get a copy", locate(module_, id));
      tensors_left_ -= tensors;
      module_.graphs.push_back(module_[id]);
      is_taken_.push_back(1);
      id = GraphId(module_.graphs.size() - 1);
    }
    is_taken_[id.index()] = 1;
    separate_callees(id);
    return id;
  }

  /// Calls that are nested can share in ways that multiply.
  static constexpr size_t most_copies = 64;

  Module& module_;
  Callers callers_;
  std::vector<uint8_t> is_taken_;
  size_t tensors_left_ = size_t{1} << 20U;
};

class SubgraphMerger {
 public:
  explicit SubgraphMerger(Module& module) : module_(module), kinds_(module.graphs.size()) {}

  void run(size_t first_copy) {
    const CallGraph calls(module_);
    std::map<std::string, std::vector<GraphId>> similar;
    std::vector<GraphId> earliest(module_.graphs.size());
    for (const GraphId id : calls.callers_first() | std::views::reverse) {
      GraphId& kind = kinds_[id.index()] = id;
      if (!calls.is_exposed(id) && is_copyable(module_, module_[id])) {
        std::vector<GraphId>& known = similar[outline(module_[id])];
        const auto found = std::ranges::find_if(
            known, [&](GraphId other) { return are_alike(module_[id], module_[other]); });
        if (found == known.end()) {
          known.push_back(id);
        } else {
          kind = *found;
        }
      }
      earliest[kind.index()] = std::min(earliest[kind.index()], id);
    }
    const auto merged = [&](GraphId id) {
      return id.index() < first_copy ? id : earliest[kinds_[id.index()].index()];
    };
    for (const GraphId id : module_.graph_ids()) {
      Graph& graph = module_[id];
      for (const NodeId node : graph.callers())
        graph[node].options = with_mapped_callees(module_.storage, graph[node], merged);
      if (id.index() >= first_copy && merged(id) == id && !graph.name.empty())
        graph.name = module_.storage.keep(
            std::string_view(fmt::format("{}_copy{}", graph.name, id.index())));
    }
  }

 private:
  static std::string outline(const Graph& graph) {
    std::string text = fmt::format("{} {}", graph.name, graph.nodes().size());
    for (const ValueId input : graph.inputs()) text += to_string(graph[input].stored.shape());
    return text;
  }

  [[nodiscard]] bool are_alike(const Value& a, const Value& b) const {
    const Bytes data = module_.data(a.buffer);
    const Bytes other = module_.data(b.buffer);
    return a.stored_type == b.stored_type && a.stored.ranked == b.stored.ranked &&
           std::ranges::equal(a.stored.sizes, b.stored.sizes) &&
           std::ranges::equal(a.stored.signature, b.stored.signature) &&
           same_contents(a.quantization(), b.quantization()) &&
           same_contents(a.sparsity(), b.sparsity()) && a.traits.external == b.traits.external &&
           (!a.traits.external || same_contents(a.extras, b.extras)) &&
           data.size() == other.size() &&
           (data.data() == other.data() ||
            std::ranges::equal(module_.read(a.buffer), module_.read(b.buffer)));
  }

  bool are_alike(const Node& a, const Node& b) {
    const auto options = [&](const Node& node) {
      return with_mapped_callees(module_.storage, node,
                                 [&](GraphId id) { return kinds_[id.index()]; });
    };
    return a.code == b.code && a.custom_name == b.custom_name && a.operands == b.operands &&
           a.results == b.results && a.intermediates == b.intermediates &&
           std::ranges::equal(a.custom_options, b.custom_options) &&
           same_contents(options(a), options(b));
  }

  bool are_alike(const Graph& a, const Graph& b) {
    const auto alike = [&](const auto& x, const auto& y) { return this->are_alike(x, y); };
    return a.inputs() == b.inputs() && a.outputs() == b.outputs() &&
           std::ranges::equal(a.values(), b.values(), alike) &&
           std::ranges::equal(a.nodes(), b.nodes(), alike);
  }

  Module& module_;
  /// For each subgraph, one that stands for all that equal it.
  std::vector<GraphId> kinds_;
};

}  // namespace

Record with_callees(Storage& storage, const Node& node, const std::vector<GraphId>& callees) {
  if (callees == node.callees()) return node.options;
  return storage.edited(*info(node.code).options, node.options, [&](TableWriter& writer) {
    auto next = callees.begin();
    for (const Field& field : writer.type().fields) {
      if (!names_subgraphs(field)) continue;
      if (field.kind == Field::Kind::scalars) {
        writer.bytes(field.slot, bytes_of(callees));
      } else {
        writer.scalar(field.slot, (next++)->index());
      }
    }
  });
}

bool has_shared_subgraphs(const Module& module, Callers callers) {
  std::vector<int> users(module.graphs.size());
  for (const Signature& signature : module.signatures) users[signature.graph.index()] = 1;
  for (const Graph& graph : module.graphs) {
    for (const NodeId node : graph.callers()) {
      if (!counts(graph[node], callers)) continue;
      for (const GraphId callee : distinct_callees(graph[node])) {
        if (++users[callee.index()] == 2 && is_copyable(module, module[callee])) return true;
      }
    }
  }
  return false;
}

size_t copy_shared_subgraphs(Module& module, Callers callers) {
  const size_t before = module.graphs.size();
  SubgraphCopier(module, callers).run();
  return module.graphs.size() - before;
}

void merge_subgraph_copies(Module& module, size_t count, const Listener& listener) {
  SubgraphMerger(module).run(module.graphs.size() - std::min(count, module.graphs.size() - 1));
  compact(module, unchanged_origins(module), {}, listener);
}

}  // namespace shaper
