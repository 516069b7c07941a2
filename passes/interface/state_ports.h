#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "passes/edit/patch.h"
#include "passes/metadata/description.h"

namespace shaper {

bool is_state_input(const Value& input);

/// The inputs `state_in_N` and outputs `state_out_N` that a model gains.
class StatePorts {
 public:
  explicit StatePorts(Module& module);

  /// Returns its number. `first` is what all its elements are before the first call.
  size_t add_state(const Fact& fact, std::string_view origin, std::string_view first);
  /// A dynamic size is stored as `placeholders` has it.
  Tensor add_input(Patch& patch, size_t state, const Fact& fact, Record extras = {},
                   const StoredShape& placeholders = {});
  /// The tensor gets the port's name.
  void add_output(size_t state, Tensor value);

  /// Once the patches are applied. Returns a line for each state.
  std::vector<std::string> finish(const Listener& listener);

 private:
  Module& module_;
  std::set<std::string_view> taken_names_;
  size_t next_state_ = 0;
  std::vector<std::string> lines_;
  /// By the number of the state.
  std::map<std::pair<GraphId, Side>, std::map<size_t, ValueId>> ports_;
};

}  // namespace shaper
