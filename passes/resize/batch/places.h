#pragma once

#include <map>

#include "passes/resize/plan.h"

namespace shaper::resize {

/// Where the batch lies in a tensor: `axis` runs over `outer` groups, each of which holds some
/// elements of each sample in turn. A scalar that differs by sample becomes a vector.
using Place = axes::Position;

/// The number of such groups in the whole tensor, were it flat.
Dim groups_at(const Dims& dims, const Place& place);
/// A place in `dims` with that many groups. An axis of size 1 is preferred.
std::optional<Place> place_with_groups(const Dims& dims, Dim groups);

/// The places of the batch in one graph, which still has its shapes for one sample. Moving the
/// batch adds operators that change nothing for one sample, and the right thing for several.
class Places {
 public:
  Places(Editor& editor, GraphId graph)
      : patch_(editor, {editor.module(), {graph, NodeId(0)}}, Purpose::required) {}

  /// Nothing for a tensor that is the same for all samples.
  [[nodiscard]] std::optional<Place> of(Tensor tensor) const;
  [[nodiscard]] Dim groups(Tensor tensor) const { return groups_at(*tensor.shape(), *of(tensor)); }
  void set(Tensor tensor, const Place& place) { places_[tensor.id()] = place; }
  [[nodiscard]] const std::map<ValueId, Place>& all() const { return places_; }

  /// It holds the new operators until the follower applies it.
  Patch& patch() { return patch_; }
  /// Lets formulas be made from the axes of a tensor that do not hold the batch.
  void offer(Tensor tensor);

  /// The tensor in the shape `dims`, with the batch at `place`. One without it is repeated.
  Tensor arranged(Tensor tensor, const Dims& dims, const Place& place);
  Tensor arranged(Tensor tensor, const Place& place) {
    return arranged(tensor, *tensor.shape(), place);
  }
  /// The same elements, in whatever shape, with that many groups before the batch.
  Tensor with_groups(Tensor tensor, Dim groups);
  Tensor reshaped(Tensor tensor, const Dims& dims);

 private:
  Tensor viewed(Tensor tensor, const Dims& dims, const Place& place);
  Tensor repeated(Tensor shared, const Dims& dims, size_t axis);

  Patch patch_;
  std::map<ValueId, Place> places_;
};

}  // namespace shaper::resize
