#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "ir/handles.h"

namespace shaper::lower {

/// What lowerings add to a model. Each amount may be negative.
struct Cost {
  int64_t operators = 0;
  int64_t constant_bytes = 0;
  int64_t macs = 0;
};

/// What the user is to know of lowerings, beside their counts.
struct Ledger {
  std::map<std::string_view, Cost> costs;  ///< By the name of the row that began it.
  /// The layers that kept their state between calls, and now start each from zero.
  std::vector<std::string> restarted;
  /// Why a lowering held back from an operator.
  std::map<FileOperatorId, std::string> reasons;

  /// A line for each lowering that costs more than a little, and one for the state.
  [[nodiscard]] std::vector<std::string> notes() const;
};

/// Finds the cost of lowering one operator at a time.
class Meter {
 public:
  explicit Meter(const Module& module);

  void start(Operator op);
  /// Once its patches are applied.
  void stop(Cost& total);

 private:
  void add_operator(Operator op, Cost& total);
  void add_constant(Tensor tensor, Cost& total);

  const Module& module_;
  std::unordered_set<const uint8_t*> known_data_;
  std::vector<size_t> old_nodes_;  ///< How many each graph had when the meter last stopped.

  Operator op_;
  Tensors old_operands_;
  Tensors old_results_;
  int64_t old_macs_ = 0;
  std::unordered_set<const uint8_t*> read_data_;
};

}  // namespace shaper::lower
