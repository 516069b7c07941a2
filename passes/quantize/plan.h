#pragma once

// Which weights are to get which type, and why the others do not.

#include <map>
#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/tensor/precision.h"
#include "passes/quantize/encoder.h"

namespace shaper::quantize {

struct Request {
  /// The layers whose result or weights have a name that matches get another mode.
  struct Exception {
    std::string glob;
    Precision mode = Precision::float32;
  };

  Precision mode = Precision::int8;
  std::vector<Exception> exceptions;  ///< The last match decides.

  /// The one for an operator, by the names of its results and its weights. It needs no inference.
  [[nodiscard]] const Exception* exception_for(Operator op) const;
  [[nodiscard]] Precision mode_for(Operator op) const {
    const Exception* exception = exception_for(op);
    return exception != nullptr ? exception->mode : mode;
  }
};

/// What is to become of one array of weights.
struct Item {
  Weights weights;
  Precision mode = Precision::float32;
  /// The best first. They get the first that the target takes.
  std::vector<Form> candidates{};
  QuantizedWeights outcome{};

  /// The first reason that is given stands.
  void explain(std::string_view reason) {
    if (outcome.reason.empty()) outcome.reason = reason;
  }
  void note_encoded(const Encoded& encoded);
};

/// In a static mode, how many operators stay in FLOAT32, by the reason and then by their kind.
using FloatOperators = std::map<std::string, std::map<std::string_view, size_t>>;

using Plan = std::vector<Item>;

/// It reads no weights, and asks no target.
Plan make_plan(const Module& module, const Request& request);

}  // namespace shaper::quantize
