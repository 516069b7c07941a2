#pragma once

#include <span>

#include "passes/rewrite/rewriter.h"

namespace shaper::rewrite {

// They are defined in the folders beside this file. A pass returns whether it changed the graph.
#define REWRITE(name, ...) void name(Patch& patch, Operator op);
#define PASS(name, ...) bool name(const Pass& pass);
#include "passes/rewrite/rewrites.def"
#undef REWRITE

/// A row of rewrites.def.
struct Row : PatchRow {
  bool (*pass)(const Pass&) = nullptr;  ///< In place of `build`.
  bool in_o1 = false;
  bool in_o2 = false;
  bool is_early = false;
  std::vector<OpCode> needs{};  ///< It cannot apply without one of these. Empty for no such need.
};

/// In the order of Flag, which is the order in which they are tried.
std::span<const Row> all_rewrites();

}  // namespace shaper::rewrite
