#pragma once

#include "circle_shaper/info.h"
#include "passes/analysis/language_model.h"

namespace shaper {

/// Why its context cannot be told or changed; nothing for a language model that is understood.
std::optional<std::string> why_no_language_model(const lm::LanguageModel& model);
void require_language_model(const lm::LanguageModel& model);

/// Outside a bundle, the context is the length of the cache.
LanguageModelInfo language_info(const lm::LanguageModel& model, const lm::Settings& settings,
                                bool is_bundled);
/// The context and the prefill lengths, and what those leave unusable.
std::vector<std::string> describe_context(const LanguageModelInfo& info);

}  // namespace shaper
