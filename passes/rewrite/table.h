#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace shaper::rewrite {

// Each rewrite looks at one node. It matches first, and returns false if it does not apply; only
// then does it edit, and return true. They are defined in a folder beside this file.
#define REWRITE(name, ...) bool name(Rewriter& rewriter, Operator op);
#include "passes/rewrite/rewrites.def"
#undef REWRITE

/// A row of rewrites.def.
struct Row {
  std::string_view name;
  bool in_o1;
  bool in_o2;
  bool is_early;
  bool is_whole_graph;
  std::string_view summary;
  std::vector<OpCode> roots;  ///< Empty for any operator.
  bool (*apply)(Rewriter&, Operator);
};

/// In the order of Flag, which is the order in which they are tried.
std::span<const Row> all_rewrites();

}  // namespace shaper::rewrite
