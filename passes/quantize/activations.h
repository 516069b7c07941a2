#pragma once

// Which operators of a graph are to compute on integers, and what range each tensor must hold.

#include <optional>
#include <string_view>
#include <vector>

#include "passes/quantize/calibration.h"
#include "passes/quantize/integer_forms.h"

namespace shaper::quantize {

/// Whether it pads with -inf for pools only, where the least integer serves as well.
bool pads_for_maximum(Operator op);

class Activations {
 public:
  /// It describes the graph as it is now, and knows nothing of later tensors and operators.
  Activations(const Module& module, GraphId graph, const Calibration& calibration);

  /// What its readers need of a FLOAT32 tensor in this type; nothing if that is not known.
  [[nodiscard]] std::optional<RealRange> range_of(Tensor tensor, TensorType type) const;
  /// Why the operator is to stay in FLOAT32; empty if it is not.
  [[nodiscard]] std::string_view objection_to(Operator op) const;
  /// Whether the result of an operator that only moves elements is wanted as integers.
  [[nodiscard]] bool leads_to_integers(Operator op) const;

  static constexpr std::string_view lacks_range = "a tensor has no recorded range";

 private:
  struct Known {
    std::optional<RealRange> range;
    /// It comes from a FLOAT32 input or from weights, as opposed to sizes and positions.
    bool is_data = false;
    /// It holds a mask's huge or infinite numbers, beside which all others would vanish.
    bool is_masked = false;
    /// It holds the numbers of classes, or offsets made of them, which must stay exact.
    bool is_numbered = false;
    bool is_wanted = false;
  };

  [[nodiscard]] Known known(Tensor tensor) const;
  void look_forward(Operator op);
  void look_back(Operator op);

  const Calibration& calibration_;
  std::vector<Known> tensors_;
};

}  // namespace shaper::quantize
