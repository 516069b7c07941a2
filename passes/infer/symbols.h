#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/formula/condition.h"
#include "ir/module.h"

namespace shaper {

/// Issues and names a module's symbols, and knows which of them have been solved for.
class Symbols {
 public:
  explicit Symbols(Module& module) : module_(module) {}

  /// The symbol of a site, or what it has been found to equal.
  Dim at(const Site& site, Range bounds);
  /// The symbol that all dimensions of this name share among a graph's inputs.
  Dim named(const Site& site, const std::string& name);
  /// Frees the names that users gave, before the inputs are read again. Returns whose they were.
  std::vector<GraphId> release_names();
  /// By subgraph, and then by name.
  [[nodiscard]] std::vector<const Symbol*> input_sizes() const;
  /// The input size of this name in `scope`, or without one, in the first subgraph that has it.
  /// Throws BadRequest.
  [[nodiscard]] Dim find_input_size(GraphId scope, std::string_view name) const;

  /// What a symbol is called where the user has not named it.
  [[nodiscard]] std::string default_name(const Site& site) const;

  /// Replaces what is unknown in a value's fact by symbols: each size, and each element of a small
  /// integer tensor. `most` bounds the sizes.
  void complete(ValueRef value, Fact& fact, const Dims& most = {});

  void bind(Symbol& symbol, Dim solution) {
    solutions_[&symbol] = {.as_found = solution, .latest = solution};
  }
  /// `dim` without the symbols that have been solved for.
  [[nodiscard]] Dim resolved(Dim dim) const;
  [[nodiscard]] Condition resolved(const Condition& condition) const {
    return {condition.kind, resolved(condition.left), resolved(condition.right),
            condition.remainder};
  }
  /// Drops every solution and every learned bound.
  void forget();

  /// Starts a round in which each symbol that still matters is issued again.
  void next_round();
  [[nodiscard]] bool is_current(Symbol& symbol) const;

 private:
  struct Solution {
    Dim as_found;
    Dim latest;  ///< With the solutions put in that were known when it was last needed.
  };

  [[nodiscard]] Dim latest(Symbol& symbol) const;
  [[nodiscard]] bool mentions_solved(Dim dim) const;
  void bring_up_to_date(Symbol& symbol) const;
  Symbol& issue(const Site& site, Range bounds);
  void claim(Symbol& symbol, std::string name);

  Module& module_;
  /// A name is unique within its subgraph.
  using Names = std::map<std::pair<uint32_t, std::string>, Symbol*>;
  Names names_;
  Names user_names_;
  std::unordered_map<Symbol*, uint64_t> issued_in_;
  mutable std::unordered_map<Symbol*, Solution> solutions_;
  uint64_t round_ = 1;
};

}  // namespace shaper
