#pragma once

// Where two models meet: which output feeds which input, and at what sizes. This needs facts.

#include <map>
#include <string>
#include <vector>

#include "ir/handles.h"
#include "ir/tensor/input_shape.h"

namespace shaper {

/// The graph of one of the two models.
struct JoinedGraph {
  const Module& module;
  GraphId graph;
  std::string name;  ///< For messages.
};

/// Positions among the first model's outputs and the second's inputs.
struct Seam {
  size_t output = 0;
  size_t input = 0;
};

/// The names of an output and of an input.
using PortPair = std::pair<std::string, std::string>;

class Seams {
 public:
  /// Matches the pairs, then equal names, and then what is left, in order. Removes the pairs that
  /// it has used; with `needs_all`, refuses any other.
  Seams(JoinedGraph first, JoinedGraph second, std::vector<PortPair>& pairs, bool needs_all);

  [[nodiscard]] const std::vector<Seam>& all() const { return seams_; }
  /// The inputs of the first model and of the second that are one. Only the two parts of a cut
  /// model have such: they meet at a tensor of the same name, and both read an input of the whole.
  [[nodiscard]] const std::vector<std::pair<ValueId, ValueId>>& shared_inputs() const {
    return shared_inputs_;
  }

  /// What the inputs of the first model must be, for its outputs to have the second's sizes.
  struct Demands {
    std::map<ValueRef, Dims> sizes;
    std::map<ValueRef, Dims> values;  ///< Of small integer inputs.
  };
  [[nodiscard]] Demands demands() const;
  /// The sizes that the dynamic inputs of the second model meet. Refuses ports that do not fit.
  [[nodiscard]] std::map<ValueRef, Dims> offers() const;
  /// For a model that does not run at those sizes.
  [[noreturn]] void refuse_all(std::string_view reason) const;

 private:
  void share_inputs(std::vector<bool>& is_fed);
  [[nodiscard]] Tensor output(const Seam& seam) const;
  [[nodiscard]] Tensor input(const Seam& seam) const;
  [[nodiscard]] std::string misfit(const Seam& seam) const;

  JoinedGraph first_;
  JoinedGraph second_;
  std::vector<Seam> seams_;
  std::vector<std::pair<ValueId, ValueId>> shared_inputs_;
};

}  // namespace shaper
