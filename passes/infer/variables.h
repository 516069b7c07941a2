#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/tensor/fact.h"

namespace shaper {

/// What is known of resource variables: the join of all that any signature ever assigns to each.
class Variables {
 public:
  /// The number that a handle carries as its contents.
  int64_t identify(std::string_view container, std::string_view name);

  /// A handle that is no number may be any variable.
  void assign(Dim handle, const Fact& value);
  /// Nothing if no assignment to it has been seen.
  std::optional<Fact> read(Dim handle);

  /// Whether a variable changed after it was read, so that inference must run again.
  bool take_stale();
  [[nodiscard]] bool empty() const { return variables_.empty(); }

 private:
  struct Variable {
    std::optional<Fact> fact;
    bool was_read = false;
  };

  void widen(Variable& variable, const Fact& value);

  std::map<std::pair<std::string, std::string>, int64_t> numbers_;
  std::vector<Variable> variables_;
  Variable any_;  ///< What was assigned through unknown handles.
  int reruns_ = 0;
  bool stale_ = false;
};

}  // namespace shaper
