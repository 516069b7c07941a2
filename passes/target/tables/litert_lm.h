#pragma once

// What LiteRT-LM 0.20.1 asks of a language model as a whole. Its operators run on LiteRT.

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
/// That number, unless the metadata or the caller asks for another.
int64_t default_for_placeholder(int64_t placeholder);
bool has_placeholder_context(const LanguageModel& model);

/// The limit where the metadata has none. On most GPUs, only the caller can ask for more.
inline constexpr int64_t default_context = 4096;

/// How many tokens a chat can have.
int64_t context_of(const LanguageModel& model, const Settings& settings);
/// A prompt is cut into pieces of the prefill lengths, each of which must fit into the cache whole.
int64_t longest_prompt(const LanguageModel& model, const Settings& settings);

/// The CPU may write a prefill's tokens into a ring buffer before it has read the old ones, so they
/// must fit beside the sliding window. Any length that the model has already counts as fitting.
int64_t longest_prefill(const LanguageModel& model, const Settings& settings);

/// Something that keeps the runtime from starting, or makes it write other text.
struct Breach {
  std::string rule;  ///< The same for the same fault at other sizes.
  std::string reason;
  std::string advice;
};

using Breaches = std::vector<Breach>;

Breaches find_breaches(const Module& module, const LanguageModel& model, const Settings& settings);
/// For the model that gives these embeddings. `embedder` is null if the bundle has none.
Breaches find_embedder_breaches(const LanguageModel& model, Feed feed, const Module* embedder);
/// Those that only a comparison with the model before an edit shows.
Breaches find_harmful_changes(const LanguageModel& before, const LanguageModel& now,
                              const Settings& settings);

}  // namespace shaper::lm
