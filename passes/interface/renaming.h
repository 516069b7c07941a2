#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// The assignments `old=new` in lists of them. Names may hold commas, so one separates only where
/// there is a `=` on both sides of it.
std::vector<std::string> split_renamings(const std::vector<std::string>& lists);

/// Whether these graphs have the old name of one assignment.
bool can_rename(const Module& module, const std::vector<GraphId>& graphs,
                std::string_view assignment);

/// All assignments apply at once, to every tensor, signature name and signature key of these graphs
/// that has the old name. That may be a glob, whose `*` carries over to the new name, or the
/// `#index` of a tensor. Throws BadRequest before it changes anything.
void rename(Module& module, const std::vector<GraphId>& graphs,
            const std::vector<std::string>& lists);

}  // namespace shaper
