#pragma once

#include <string_view>
#include <vector>

#include "ir/module.h"

namespace shaper {

struct NewName {
  std::string_view from;
  std::string_view to;
};

/// Whether these graphs have something that `from` names.
bool can_rename(const Module& module, const std::vector<GraphId>& graphs, std::string_view from);

/// All new names apply at once, to every tensor, signature name and signature key of these graphs
/// that has the old name. That may be a glob, whose `*` carries over to the new name, or the
/// `#index` of a tensor. Throws BadRequest before it changes anything.
void rename(Module& module, const std::vector<GraphId>& graphs, const std::vector<NewName>& names);

}  // namespace shaper
