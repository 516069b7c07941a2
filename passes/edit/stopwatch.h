#pragma once

#include <absl/container/inlined_vector.h>

#include "passes/edit/patch.h"

namespace shaper {

/// The time that the operators of a patch are estimated to take on its target, which must have
/// speeds, beside that of the ones which they replace. It starts once the patch is built, and is
/// read while the patch is in the graph. Patches that are applied within that one count too.
class Stopwatch {
 public:
  explicit Stopwatch(const Patch& patch);
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  /// Before an operator is erased or revised.
  void note(NodeId node);

  /// In nanoseconds.
  struct Reading {
    double before = 0;
    double after = 0;

    /// By more than a graph with fewer operators is worth.
    [[nodiscard]] bool is_loss() const { return after > before * 1.05 + 500; }
    /// By so much that it should hold on other processors, and is worth more operators.
    [[nodiscard]] bool is_gain() const {
      return after < before * 0.75 && after < before - least_gain;
    }
  };
  static constexpr double least_gain = 1000;

  [[nodiscard]] Reading read() const;

 private:
  Editor& editor_;
  Stopwatch* outer_;
  GraphId graph_;
  size_t first_new_;
  /// A patch may be wired twice, so an operator may be here twice. The first time counts.
  absl::InlinedVector<std::pair<NodeId, double>, 4> noted_;
};

/// `from about 120.0 to 8.5 microseconds`.
std::string to_string(Stopwatch::Reading reading);

}  // namespace shaper
