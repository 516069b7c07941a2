#pragma once

#include <cstddef>
#include <vector>

#include "ir/support/diagnostics.h"
#include "passes/infer/inference.h"
#include "passes/rewrite/options.h"
#include "passes/target/target.h"

namespace shaper::rewrite {

/// Applies the chosen rewrites and inference to a joint fixpoint, and removes all that is dead.
/// `inference` must be up to date, and is of no use afterwards. Returns how often each row fired.
std::vector<size_t> run(Module& module, Inference& inference, const Target& target,
                        const RewriteOptions& options, const Listener& listener);

}  // namespace shaper::rewrite
