#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <set>
#include <string_view>
#include <vector>

#include "passes/edit/editor.h"

namespace shaper {

/// A rewrite or a lowering. It looks at one operator, and leaves the patch empty, or throws
/// DeadEnd, if it does not apply.
using BuildPatch = void(Patch& patch, Operator op);

struct PatchRow {
  std::string_view name;
  std::string_view summary;
  std::vector<OpCode> roots;  ///< Empty for any operator.
  BuildPatch* build = nullptr;
};

/// False if `build` changes nothing. `reason` gets the words of a DeadEnd that has any of its own.
bool try_to_build(const auto& build, Patch& patch, Operator op, std::string* reason = nullptr) {
  try {
    build(patch, op);
    return !patch.changes_nothing();
  } catch (const DeadEnd& end) {
    if (reason != nullptr && end.what() != DeadEnd::no_reason) *reason = end.what();
    return false;
  }
}

/// Visits the operators that edits have queued until none is left, and counts what fires.
class Driver {
 public:
  /// `stage` names the work for the listener.
  Driver(Editor& editor, std::string_view stage, size_t rows, const Listener& listener);

  /// Rows are tried in the order of their indices. None may be added while they are.
  void add_row(size_t index, const PatchRow& row);
  [[nodiscard]] const std::vector<size_t>& rows_for(Operator op) const {
    return by_root_[row_of(op.code())];
  }

  /// Each operator has its facts up to date, and is read, when `visit` gets it.
  void settle(absl::FunctionRef<void(Operator)> visit);
  /// Throws InternalError once rows have fired so often that they must be undoing each other.
  void fired(size_t index, const PatchRow& row, GraphId graph);
  /// For rows that make a graph this much larger on purpose.
  void allow_for(size_t nodes);
  [[nodiscard]] const std::vector<size_t>& counts() const { return counts_; }

 private:
  bool update_if_it_fits(NodeRef node);

  Editor& editor_;
  std::string_view stage_;
  const Listener& listener_;
  std::array<std::vector<size_t>, all_codes.size()> by_root_;
  std::vector<size_t> counts_;
  size_t firings_ = 0;
  size_t cap_ = 0;
  std::set<std::string_view> looping_;
};

}  // namespace shaper
