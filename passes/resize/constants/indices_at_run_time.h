#pragma once

#include <map>

#include "passes/resize/constants/indices.h"

namespace shaper::resize {

/// Indices that only a run can tell, such as a position in a cache or a loop's counter.
///
/// Integer tensors that are computed from each other form a family. The axes of equal size that one
/// family addresses follow each other, and so do the numbers in its arithmetic that state that
/// size.
class RunTimeIndices {
 public:
  /// Every operator must be added, and each after the graphs that it calls.
  void add_operator(Operator op);
  void add_address(const Address& address);
  /// Says that a result holds positions in an axis, as that of ARG_MAX does.
  void add_search(Operator op, Tensor result, SizeId axis);
  /// Once all are added.
  void relate(SizeSystem& system);
  /// Once the system is solved, and the constants whose shape changes are planned.
  void plan(SizeSystem& system, Plan& plan) const;
  /// The operands that `plan` accounts for.
  [[nodiscard]] std::set<std::pair<NodeRef, size_t>> accounted_numbers() const;

  struct Family {
    std::vector<Address> addresses;
    /// The operands of its operators that are known numbers.
    std::vector<std::pair<Operator, size_t>> numbers;
    /// An operator that makes its indices in a way that may hide a size.
    Operator obscure;
  };

 private:
  size_t root(Tensor tensor);
  void unite(Tensor a, Tensor b);
  void add_call(Operator op);
  void unite_counters(Operator loop);

  struct Number {
    Tensor member;
    Operator op;
    size_t slot;
  };

  std::map<ValueRef, size_t> members_;
  std::vector<size_t> parents_;
  std::vector<std::pair<Tensor, Address>> addresses_;
  std::vector<Number> numbers_;
  std::vector<std::pair<Tensor, Operator>> obscure_;
  std::map<size_t, Family> families_;
};

/// For a slice whose bounds only a run can tell. One that takes the rest of the axis grows with it.
void relate_run_time_slice(SizeSystem& system, const Address& address, Dim start, SizeId taken);

}  // namespace shaper::resize
