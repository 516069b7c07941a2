#pragma once

#include <map>
#include <set>
#include <utility>

#include "ir/findings/findings.h"
#include "passes/infer/symbols.h"

namespace shaper {

/// Turns what operators need into what is known of the symbols: solutions, remainders and bounds.
/// That is sound for the nodes that every run passes through, since a run that breaks it fails.
class Constraints {
 public:
  Constraints(Formulas& formulas, Symbols& symbols) : formulas_(formulas), symbols_(symbols) {}

  void learn(const Condition& condition, NodeRef node);
  /// Whether something was learned since the last call, so that formulas may simplify further.
  bool take_news();
  [[nodiscard]] bool empty() const { return learned_.empty(); }
  void forget();

  /// What was learned, in its simplest form, each with the node that asked for it.
  [[nodiscard]] Requirements requirements() const;

 private:
  enum class Aspect : uint8_t { solution, least, most, remainder };

  bool solve(Dim difference, const std::vector<Symbol*>& candidates, NodeRef node);
  void bind(Symbol& symbol, Dim solution, NodeRef node);
  bool find_remainder(Symbol& symbol, Dim difference, NodeRef node);
  void tighten(Symbol& symbol, const Condition& condition, NodeRef node);
  int64_t first_possible(Symbol& symbol, const Condition& condition, int64_t from, int64_t toward);
  void record(Symbol& symbol, Aspect aspect, const Condition& condition, NodeRef node);

  Formulas& formulas_;
  Symbols& symbols_;
  std::map<std::pair<Site, Aspect>, Requirement> learned_;
  std::set<Condition, ConditionOrder> tried_;
  bool news_ = false;
};

}  // namespace shaper
