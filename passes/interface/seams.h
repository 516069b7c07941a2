#pragma once

// Where two models meet: which output feeds which input, and at what sizes. This needs facts.

#include <map>
#include <string>
#include <vector>

#include "ir/handles.h"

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
  /// Matches the pairs, then equal names, and then what is left, in order. The parts of a cut model
  /// meet only where they were cut. Removes the pairs that it has used; with `needs_all`, refuses
  /// any other.
  Seams(JoinedGraph first, JoinedGraph second, std::vector<PortPair>& pairs, bool needs_all);

  [[nodiscard]] const std::vector<Seam>& all() const { return seams_; }
  /// The inputs of the first model and of the second that are one. Only the two parts of a cut
  /// model have such: they meet at a tensor of the same name, and both read an input of the whole.
  [[nodiscard]] const std::vector<std::pair<ValueId, ValueId>>& shared_inputs() const {
    return shared_inputs_;
  }

  /// Whether an output of the first model stays one although it feeds an input.
  [[nodiscard]] bool keeps(size_t output) const;
  /// If the two are parts of a model with several outputs, the names of those tensors.
  [[nodiscard]] const std::vector<std::string_view>& whole() const { return whole_; }
  /// Refuses an image with its channels first, as a part that resizes would mistake its axes.
  void require_channels_last() const;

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
  void connect(size_t output, size_t input);
  void match_pairs(std::vector<PortPair>& pairs, bool needs_all);
  void match_tensors();
  void match_names();
  void share_inputs();
  void match_in_order();
  [[nodiscard]] std::string all_ports() const;
  [[nodiscard]] std::string hint_for(const Seam& seam) const;
  [[nodiscard]] Tensor output(const Seam& seam) const { return outputs_[seam.output]; }
  [[nodiscard]] Tensor input(const Seam& seam) const { return inputs_[seam.input]; }
  [[nodiscard]] std::string misfit(const Seam& seam) const;

  JoinedGraph first_;
  JoinedGraph second_;
  Tensors outputs_;  ///< The first model's.
  Tensors inputs_;   ///< The second's.
  std::vector<bool> is_used_;
  std::vector<bool> is_fed_;
  std::vector<std::string_view> whole_;
  std::vector<Seam> seams_;
  std::vector<std::pair<ValueId, ValueId>> shared_inputs_;
};

}  // namespace shaper
