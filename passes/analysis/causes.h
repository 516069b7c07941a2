#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// Traces each dynamic tensor of an inferred module to its root causes.
class Causes {
 public:
  Causes(const Module& module, const Findings& findings);

  /// The one that taints most comes first.
  [[nodiscard]] std::vector<Cause> ranked() const;
  Cause& of(const Symbol& symbol);
  /// The first unranked tensor on the way to this one.
  [[nodiscard]] ValueRef rank_root(ValueRef value) const {
    return {value.graph, rank_roots_[value.graph.index()][value.value.index()]};
  }
  Cause& of_rank(ValueRef value);

 private:
  void find_rank_roots(const Graph& graph);
  Cause& of_node(NodeRef node, std::string_view lacks);
  [[nodiscard]] std::string reason(NodeRef node, std::string_view lacks) const;

  const Module& module_;
  const Findings& findings_;
  std::vector<std::vector<ValueId>> rank_roots_;
  std::map<Site, Cause> causes_;
};

/// Follows each dynamic size of a tensor back to its causes.
Explanation trace_sizes(const Module& module, const Findings& findings, ValueRef value);

}  // namespace shaper
