#include "passes/infer/symbols.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

/// Room for the paddings of a tensor of rank 4.
constexpr int64_t most_value_symbols = 8;
constexpr size_t longest_stem = 32;

/// `serving_default_ids:0` and `model/ids` give `ids`.
std::string stem_of(std::string_view name) {
  constexpr std::string_view converter_prefix = "serving_default_";
  if (name.starts_with(converter_prefix)) name.remove_prefix(converter_prefix.size());
  if (name.ends_with(":0")) name.remove_suffix(2);
  std::string stem(name.substr(name.rfind('/') + 1).substr(0, longest_stem));
  std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return stem.empty() || std::isdigit(static_cast<unsigned char>(stem[0])) != 0 ? "in" + stem
                                                                                : stem;
}

std::string stem_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  std::string stem = stem_of(kind_of(node));
  std::ranges::transform(stem, stem.begin(), [](unsigned char c) { return std::tolower(c); });
  return fmt::format("{}{}{}", stem,
                     std::isdigit(static_cast<unsigned char>(stem.back())) != 0 ? "_" : "",
                     id.index());
}

std::string graph_prefix(uint32_t graph) { return graph == 0 ? "" : fmt::format("g{}_", graph); }

}  // namespace

std::string Symbols::default_name(const Site& site) const {
  const Graph& graph = module_.graphs[site.graph];
  std::string stem;
  if (site.origin == Origin::loop || site.origin == Origin::loop_value) {
    stem = fmt::format("{}_in{}", stem_of(graph, NodeId(site.place)), site.slot);
  } else if (const ValueId value(site.place); const NodeId producer = graph[value].producer) {
    stem = stem_of(graph, producer);
    if (graph[producer].results.size() > 1) stem += fmt::format("_t{}", site.place);
  } else {
    stem = stem_of(module_.directory().port_name({GraphId(site.graph), value}));
  }
  return fmt::format("{}{}_{}{}", graph_prefix(site.graph), stem,
                     Symbol{.site = site}.is_value() ? "value" : "", site.index);
}

void Symbols::claim(Symbol& symbol, std::string name) {
  while (!names_.try_emplace({symbol.site.graph, name}, &symbol).second)
    name += fmt::format("_{}", symbol.site.place);
  symbol.name = std::move(name);
}

Symbol& Symbols::issue(const Site& site, Range bounds) {
  Symbol& symbol = module_.formulas.symbol(site);
  if (issued_in_.insert_or_assign(&symbol, round_).second) {
    module_.formulas.learn(symbol, {});
    if (site.origin != Origin::named_input && site.origin != Origin::quotient)
      claim(symbol, default_name(site));
  }
  module_.formulas.declare(symbol, bounds);
  return symbol;
}

Dim Symbols::at(const Site& site, Range bounds) {
  return bounds.min == bounds.max ? bounds.min : resolved(issue(site, bounds).dim);
}

Dim Symbols::named(const Site& site, const std::string& name) {
  Symbol*& symbol = user_names_[{site.graph, name}];
  if (symbol == nullptr) {
    symbol = &issue(site, any_size);
    claim(*symbol, name);
  }
  return resolved(symbol->dim);
}

std::vector<GraphId> Symbols::release_names() {
  std::vector<GraphId> graphs;
  for (const auto& [key, symbol] : std::exchange(user_names_, {})) {
    names_.erase({key.first, symbol->name});
    graphs.emplace_back(key.first);
  }
  return graphs;
}

std::vector<const Symbol*> Symbols::input_sizes() const {
  std::vector<const Symbol*> sizes;
  std::ranges::copy_if(names_ | std::views::values, std::back_inserter(sizes),
                       &Symbol::is_input_size);
  return sizes;
}

Dim Symbols::find_input_size(GraphId scope, std::string_view name) const {
  const uint32_t graph = scope ? scope.index() : 0;
  for (const std::string& spelling : {std::string(name), graph_prefix(graph).append(name)}) {
    const auto found = names_.find({graph, spelling});
    if (found != names_.end() && found->second->is_input_size()) return found->second->dim;
  }
  std::set<std::string_view> known;
  for (const Symbol* symbol : input_sizes()) {
    if (scope && symbol->site.graph != graph) continue;
    if (symbol->name == name) return symbol->dim;
    known.insert(symbol->name);
  }
  fail<BadRequest>("no input dimension{} is named {}\n  {}", scope ? " of this signature" : "",
                   quote(name),
                   known.empty() ? "hint: name one with --input_shapes, as in '[1,seq]'"
                                 : fmt::format("the names are: {}", fmt::join(known, ", ")));
}

[[gnu::noinline]] void Symbols::complete(ValueRef value, Fact& fact, const Dims& most) {
  fact.visited = true;
  if (!fact.shape) return;
  const Value& tensor = module_[value];
  const auto site = [&](Origin origin, size_t index) {
    return Site{.origin = origin,
                .graph = value.graph.index(),
                .place = value.value.index(),
                .index = static_cast<uint32_t>(index)};
  };
  Dims& dims = *fact.shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].is_unknown()) continue;
    const int64_t limit =
        axis < most.size() ? std::clamp<int64_t>(range(most[axis]).max, 0, max_size) : max_size;
    dims[axis] =
        at(site(tensor.is_input ? Origin::input : Origin::result, axis), {.min = 0, .max = limit});
  }

  if (!is_index_type(fact.type) || !tensor.is_computed() || tensor.is_quantized()) return;
  const auto count = is_static(fact.shape) ? product(dims).number() : std::nullopt;
  if (!count || *count > most_value_symbols) return;
  if (fact.contents && std::ranges::none_of(*fact.contents, &Dim::is_unknown, &Element::dim))
    return;
  Elements elements = fact.contents ? *fact.contents : Elements(static_cast<size_t>(*count));
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!elements[i].dim.is_unknown()) continue;
    elements[i].dim = at(site(tensor.is_input ? Origin::input_value : Origin::result_value, i),
                         integer_range(fact.type).value_or(Range{}));
  }
  fact.contents = share(std::move(elements));
}

Dim Symbols::latest(Symbol& symbol) const {
  const auto found = solutions_.find(&symbol);
  return found != solutions_.end() ? found->second.latest : symbol.dim;
}

bool Symbols::mentions_solved(Dim dim) const {
  return any_symbol(dim, [this](Symbol& symbol) { return solutions_.contains(&symbol); });
}

// A solution may mention a symbol that was solved for later, in chains as long as the graph.
void Symbols::bring_up_to_date(Symbol& symbol) const {
  std::vector<Symbol*> path;
  const auto enter_if_outdated = [&](Symbol& next) {
    if (!mentions_solved(latest(next))) return false;
    path.push_back(&next);
    return true;
  };
  for (enter_if_outdated(symbol); !path.empty();) {
    Dim& solution = solutions_.at(path.back()).latest;
    if (any_symbol(solution, enter_if_outdated)) continue;
    solution = substitute(solution, [this](Symbol& other) { return latest(other); });
    path.pop_back();
  }
}

Dim Symbols::resolved(Dim dim) const {
  if (solutions_.empty() || !mentions_solved(dim)) return dim;
  return substitute(dim, [this](Symbol& symbol) {
    bring_up_to_date(symbol);
    return latest(symbol);
  });
}

// What has been learned since may simplify a solution that outgrew its budget.
void Symbols::next_round() {
  ++round_;
  for (Solution& solution : solutions_ | std::views::values) solution.latest = solution.as_found;
}

void Symbols::forget() {
  solutions_.clear();
  for (Symbol* symbol : issued_in_ | std::views::keys) module_.formulas.learn(*symbol, {});
}

bool Symbols::is_current(Symbol& symbol) const {
  const auto found = issued_in_.find(&symbol);
  return symbol.is_input_size() || (found != issued_in_.end() && found->second == round_);
}

}  // namespace shaper
