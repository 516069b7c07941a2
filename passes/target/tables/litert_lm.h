#pragma once

// What LiteRT-LM 0.20.1 runs beyond LiteRT, and which lengths it makes of those in a model.

#include "ir/handles.h"
#include "passes/analysis/language_model.h"

namespace shaper::lm {

inline constexpr std::string_view target_name = "litert-lm";

/// The composites that its GPU accelerator has kernels for. It may not start without them.
inline constexpr auto native_composites = std::to_array<std::string_view>(
    {"odml.cache_update", "odml.fused_sdpa_cache_update", "odml.gated_delta_block",
     "odml.group_norm", "odml.qkv_norm_rope", "odml.rms_norm", "odml.rope", "odml.runtime_bmm",
     "odml.scaled_dot_product_attention", "odml.sdpa_transposed", "odml.short_conv_step",
     "odml.swiglu"});

bool is_native_composite(Operator op);

/// A custom operator that its CPU has a kernel for, and LiteRT alone has not.
inline constexpr std::string_view own_operator = "gated_delta_update";

inline bool is_own_operator(Operator op) { return op.node().custom_name == own_operator; }

/// The runtime takes such a width of a mask, or length of a prefill, for a placeholder. On loading
/// it puts a smaller number in its place, in every size that is a multiple of it.
bool is_placeholder(int64_t size);
/// What a stored length becomes, unless the metadata or the caller asks for another.
int64_t length_on_loading(int64_t stored);
/// The context that a model was exported for. Exporters take the next prime after a round number.
int64_t context_for_placeholder(int64_t placeholder);
bool has_placeholder_context(const LanguageModel& model);

/// The limit where the metadata has none. On most GPUs, only the caller can ask for more.
inline constexpr int64_t default_context = 4096;

/// How many tokens a chat can have.
int64_t context_of(const LanguageModel& model, const Settings& settings);
/// As they are on loading, the shortest first.
std::vector<int64_t> prefill_lengths_of(const LanguageModel& model);
/// Every prompt up to this length fits. One is cut into the longest pieces that it fills, and its
/// rest is padded to the shortest, which must fit into the cache whole.
int64_t longest_prompt(const LanguageModel& model, const Settings& settings);

/// The CPU may write a prefill's tokens into a ring buffer before it has read the old ones, so they
/// must fit beside the sliding window. Any length that the model has already counts as fitting.
int64_t longest_prefill(const LanguageModel& model, const Settings& settings);

}  // namespace shaper::lm
