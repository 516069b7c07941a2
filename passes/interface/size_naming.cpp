#include "passes/interface/size_naming.h"

#include <map>
#include <set>

#include "ir/lookup.h"

namespace shaper {
namespace {

class SizeNamer {
 public:
  SizeNamer(Module& module, GraphId graph, const Symbols& symbols)
      : module_(module), graph_(graph), symbols_(symbols) {
    for (const Symbol* symbol : symbols.input_sizes()) taken_.insert(symbol->name);
  }

  std::string name_sizes(ValueId input) {
    Graph& graph = module_[graph_];
    const Fact& fact = graph[input].fact;
    graph.size_names.erase(input);
    const std::string start = fmt::format("input {}: ", describe_port(module_, {graph_, input}));
    if (!fact.shape || is_static(fact.shape)) return start + to_string(fact);

    std::vector<std::string> sizes;
    definitions_.clear();
    for (const Dim dim : *fact.shape) {
      sizes.push_back(dim.is_number() ? to_string(dim) : name_of_size(dim, input, sizes.size()));
      graph.size_names[input].push_back(dim.is_number() ? "" : sizes.back());
    }
    return fmt::format("{}{}[{}]{}{}", start, short_name_of(fact.type), fmt::join(sizes, ","),
                       definitions_.empty() ? "" : ", where ", fmt::join(definitions_, ", "));
  }

 private:
  std::string name_of_size(Dim dim, ValueId input, size_t axis) {
    std::string formula = to_string(dim);
    const bool has_formula = follows_from_input_sizes(dim);
    if (has_formula && is_symbol_name(formula)) return formula;
    if (const auto known = names_.find(formula); known != names_.end()) return known->second;
    std::string name = symbols_.default_name(
        {.graph = graph_.index(), .place = input.index(), .index = static_cast<uint32_t>(axis)});
    while (!taken_.insert(name).second) name += '_';
    if (has_formula) definitions_.push_back(name + " = " + formula);
    if (!dim.is_unknown()) names_[formula] = name;
    return name;
  }

  Module& module_;
  GraphId graph_;
  const Symbols& symbols_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> names_;  ///< By their formulas.
  std::vector<std::string> definitions_;
};

}  // namespace

std::vector<std::string> name_input_sizes(Module& module, GraphId graph, const Symbols& symbols) {
  SizeNamer namer(module, graph, symbols);
  std::vector<std::string> lines;
  for (const ValueId input : module[graph].inputs()) lines.push_back(namer.name_sizes(input));
  return lines;
}

}  // namespace shaper
