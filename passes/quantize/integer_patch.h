#pragma once

// The patch that has one operator compute on integers, between QUANTIZE and DEQUANTIZE.

#include <list>
#include <map>

#include "passes/quantize/activations.h"
#include "passes/quantize/applier.h"
#include "passes/quantize/plan.h"

namespace shaper::quantize {

/// The integers that a tensor is the DEQUANTIZE of; or null.
Tensor integers_behind(Tensor x);

/// The weights of static layers, encoded when they are first needed.
class StaticWeights {
 public:
  StaticWeights(Module& module, const Calibration& calibration)
      : module_(module), calibration_(calibration) {}

  /// Layers that share weights share the new ones, unless those are too fine for a bias.
  const Encoded& encoded(const Item& item, Form form, const std::vector<float>& least_scales);

 private:
  Module& module_;
  const Calibration& calibration_;
  std::map<const Item*, std::list<Encoded>> encoded_;
};

/// What all operators of a graph are converted with.
struct IntegerContext {
  Applier& applier;
  const Activations& activations;
  StaticWeights& weights;
  TensorType type;  ///< Of the activations.
};

/// For an operator without weights, to which `Activations` has no objection.
void build_integer_operator(Patch& patch, const IntegerContext& context, Operator op);
/// Likewise for a layer. Returns its new weights, and what they were made from.
std::pair<Tensor, const Encoded*> build_integer_layer(Patch& patch, const IntegerContext& context,
                                                      const Item& item, const Layer& layer,
                                                      Form form);

}  // namespace shaper::quantize
