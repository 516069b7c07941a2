#pragma once

// A default target is promised only that a model which ran right there still does. So the obstacles
// that the input had may stay, and those that edits have brought in or brought into effect must go.

#include <absl/functional/function_ref.h>

#include <map>
#include <vector>

#include "passes/lower/lowering.h"

namespace shaper::lower {

/// Gives each operator its own number to inherit from. For a module as it was read.
void number_file_operators(Module& module);

/// The obstacles of a model as it was read.
class Inheritance {
 public:
  enum class Excuse : uint8_t {
    none,
    doubtful,  ///< It is lowered if it can be, and else stays.
    full,
  };

  /// Of a model that cannot be inferred, and so never ran.
  Inheritance() = default;
  /// `original` must be inferred and numbered.
  Inheritance(const Module& original, const Target& target);

  [[nodiscard]] Excuse excuse_for(Operator op, const Obstacle& obstacle, bool may_be_resized) const;

 private:
  struct Had {
    Obstacle obstacle;
    Excuse excuse;
    std::vector<int64_t> sizes;  ///< Of all its tensors, with -1 for a dynamic one.
  };

  bool is_known_ = false;
  std::multimap<FileOperatorId, Had> had_;
};

/// What has happened to a model since it was read.
struct History {
  bool has_new_operators = false;
  /// New shapes or ports can give an operator new obstacles without any patch being judged.
  bool has_unjudged_changes = false;
  bool is_converted_to_tflite = false;
};

struct NewProblems {
  /// Sorted by node.
  std::vector<Problem> all;
  /// The wrong forms among them that no model may be written with.
  std::vector<Problem> fatal;
};

/// `inheritance` is called only if there is something to excuse.
NewProblems find_new_problems(const Module& module, const Target& target, const History& history,
                              absl::FunctionRef<const Inheritance&()> inheritance);

}  // namespace shaper::lower
