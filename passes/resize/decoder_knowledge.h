#pragma once

// A language model has the same network in several signatures, which proves what one cannot.

#include "ir/tensor/input_shape.h"
#include "passes/analysis/language_model.h"
#include "passes/resize/questions.h"

namespace shaper::resize {

/// For a resize of the caches, and of the prefill signatures to these lengths, by key. The facts
/// must be up to date.
Knowledge decoder_knowledge(const Module& module, const lm::LanguageModel& model,
                            const std::map<std::string, GivenSize>& prefill_lengths);

}  // namespace shaper::resize
