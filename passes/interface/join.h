#pragma once

#include "passes/edit/editor.h"
#include "passes/interface/seams.h"
#include "passes/metadata/description.h"

namespace shaper {

struct Join {
  GraphId main;
  Side side;           ///< Of `main`, where the part goes.
  const Module& part;  ///< For its names and its metadata.
  GraphId absorbed;    ///< Its first subgraph, as `absorb` has added it to the editor's module.
  const Seams& seams;
};

/// Moves the operators of a part before or behind those of a graph. Its ports take the place of the
/// first that it is connected to, and those on its other side come last.
void join(Editor& editor, const Join& how, const Listener& listener);

}  // namespace shaper
