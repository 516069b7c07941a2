#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "passes/analysis/changed_meaning.h"
#include "passes/infer/options.h"
#include "passes/lower/ledger.h"
#include "passes/metadata/described_sizes.h"
#include "passes/metadata/language_settings.h"
#include "passes/target/target.h"

namespace shaper {

/// All that a Model is beside its module and its given sizes. A Transaction puts it back, and a
/// copy takes it along, so whatever an edit sets belongs here.
class ModelState {
 public:
  /// The subgraph whose inputs are resized.
  GraphId entry{0};
  /// Its key, if one was selected.
  std::optional<std::string> signature;
  /// The runtime or delegate that the model is made for.
  std::optional<Target> target;
  /// Whether only the budget in its file has named that.
  bool is_target_implied = false;
  /// Whether the GPU is ruled out, as by a dynamic context.
  bool is_for_cpu = false;
  /// Whether it is one of the models in a .litertlm file, or in a .task file.
  bool is_in_litertlm = false;
  bool is_in_task = false;
  /// What its bundle says of it. A plain model has the defaults, and a model that only accompanies
  /// the language model of its bundle has nothing.
  std::optional<lm::Settings> language = lm::Settings{};
  /// What resizes have changed so far.
  std::vector<SizeEdit> size_edits;
  /// What they have asked.
  std::vector<SizeQuestion> questions;
  /// What quantising has made of each tensor of weights.
  std::vector<QuantizedWeights> quantized;
  /// What lowering for the target has cost, and where it has held back.
  lower::Ledger ledger;
  /// Whether the JSON report goes into the model.
  bool annotates = false;
  bool is_stripped = false;
  /// How often tensors may have got new indices.
  size_t restructurings = 0;
  /// Whether shapes or ports have changed, for which no patch is judged.
  bool has_unjudged_changes = false;
  /// The output format whose target has judged the rewrites, if any were made.
  std::optional<Format> rewritten_for;
  /// The format for which `keep_running` has nothing left to do.
  std::optional<Format> kept_running_for;

 protected:
  InferenceOptions options_;
  std::set<std::string> untried_assumptions_;
  bool warned_of_stored_shapes_ = false;
  size_t corrected_earlier_ = 0;

  /// Those that the metadata is true for, once they are no longer the stored ones.
  std::optional<DescribedSizes> described_sizes_;

  bool keeps_constants_ = false;
  /// Those of sizes that an edit has since made the stored ones, and the `--resize` for the sizes.
  std::vector<ChangedMeaning> settled_changes_;
  std::string settled_resize_hint_;

  std::set<Format> planned_formats_;        ///< Those whose memory plans the model is to have.
  std::shared_ptr<const MemoryPlan> plan_;  ///< The last that was made here.
};

}  // namespace shaper
