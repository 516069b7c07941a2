#pragma once

#include "passes/resize/constants/tables.h"
#include "passes/resize/solver/graph_sizes.h"

namespace shaper::resize {

/// What a change of sizes is.
enum class Change : uint8_t { sizes, batch };

/// A plan, which takes the likely answers to those of its questions that are open.
struct Planned {
  Plan plan;
  std::vector<SizeQuestion> questions;
};

/// Solves for new sizes of the inputs, and plans all that must change with them. It can do so again
/// for other sizes, and reads no table twice.
class Planner {
 public:
  Planner(Module& module, std::vector<GraphId> entries, Change change);

  GraphSizes& sizes() { return sizes_; }
  /// Throws a Refusal. Afterwards, `sizes` has the solution.
  Planned plan(const GivenList& given, const Choices& choices);
  /// Whether it has made as many plans as are worth waiting for.
  [[nodiscard]] bool is_spent() const { return attempts_left_ == 0; }

 private:
  struct Attempt {
    Answers answers;
    std::vector<Questions::Asked> asked;
    size_t asked_of_sizes = 0;  ///< The first ones, whose answers may contradict the rest.
    std::unique_ptr<Plan> plan;
    std::string reason;  ///< Why there is no plan.
    std::shared_ptr<const Locus> locus;
    bool is_contradiction = false;
    bool is_by_weights = false;
  };

  void make_plan(const GivenList& given, Questions& questions, Attempt& attempt);
  Attempt attempt(const GivenList& given, Answers answers);
  Attempt search(const GivenList& given, const Answers& answers, size_t first_open);
  bool weed_out(const GivenList& given, const Attempt& found, const Answers& chosen, size_t index,
                SizeQuestion& question);

  std::vector<GraphId> entries_;
  Change change_;
  GraphSizes sizes_;
  Tables tables_;
  Knowledge known_;
  size_t attempts_left_;
};

/// Lines for a refusal that may be due to the likely answers.
std::string notes_on_open(const std::vector<SizeQuestion>& questions);

}  // namespace shaper::resize
