#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Drops the signatures that the lists do not match, and what only they used. The graph of the
/// first becomes subgraph 0.
void keep_signatures(Module& module, const std::vector<std::string>& lists,
                     const Listener& listener);

struct SignatureCopy {
  std::string of;  ///< The key of a signature that the module has.
  std::string key;
};

/// Makes these the signatures, and their graphs the first subgraphs. Each has subgraphs of its own,
/// and all share their weights.
void copy_signatures(Module& module, const std::vector<SignatureCopy>& copies,
                     const Listener& listener);

/// Puts each signature's inputs and outputs in the order of their names there, as tflite2circle
/// does. A subgraph that another calls keeps its order.
void sort_by_signature(Module& module, const Listener& listener);

/// For a conversion to Circle, whose runtimes bind by position.
void warn_unless_sorted(const Module& module, const Listener& listener);

}  // namespace shaper
