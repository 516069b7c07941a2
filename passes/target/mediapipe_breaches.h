#pragma once

// What MediaPipe's Tasks ask of a model as a whole. This needs facts.

#include "ir/module.h"
#include "passes/target/breach.h"

namespace shaper::mediapipe {

/// A bundle also holds models that get other things than images, from the Task's own code.
enum class Place : uint8_t { alone, in_bundle };

/// The rules that an edit can meet without the user.
inline constexpr const char* channels_rule = "channels";
inline constexpr const char* compression_rule = "compression";
inline constexpr const char* names_rule = "names";

Breaches find_breaches(const Module& module, Place place);

/// Whether it is a detector whose metadata has no anchors, so that its Task makes them in code.
bool has_anchors_in_code(const Module& module);
/// Those that only a comparison with the model before an edit shows.
Breaches find_harmful_changes(const Module& before, const Module& now);

}  // namespace shaper::mediapipe
