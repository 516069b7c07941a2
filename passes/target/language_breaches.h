#pragma once

// What LiteRT-LM asks of a language model as a whole.

#include "passes/analysis/language_model.h"
#include "passes/target/breach.h"

namespace shaper::lm {

/// Throws a Fault that lists them, if there are any.
void refuse_any(const Breaches& breaches);

Breaches find_breaches(const Module& module, const LanguageModel& model, const Settings& settings);
/// For the model that gives these embeddings. `embedder` is null if the bundle has none.
Breaches find_embedder_breaches(const LanguageModel& model, Feed feed, const Module* embedder);
/// Those that only a comparison with the model before an edit shows.
Breaches find_harmful_changes(const LanguageModel& before, const LanguageModel& now,
                              const Settings& settings);

}  // namespace shaper::lm
