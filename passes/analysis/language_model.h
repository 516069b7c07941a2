#pragma once

// The signatures, caches and masks of a language model, by the names that its runtimes know.

#include <map>
#include <set>

#include "ir/module.h"
#include "passes/metadata/language_settings.h"

namespace shaper::lm {

inline constexpr int64_t dynamic = -1;

/// What a runtime puts into an input that is no state.
enum class Feed : uint8_t {
  tokens,
  embeddings,
  per_layer_embeddings,
  positions,
  mask,
  local_mask,
  parameters,
};

struct FeedName {
  std::string_view name;
  Feed feed;
};

inline constexpr auto feed_names = std::to_array<FeedName>({
    {"tokens", Feed::tokens},
    {"token_ids", Feed::tokens},
    {"embeddings", Feed::embeddings},
    {"per_layer_embeddings", Feed::per_layer_embeddings},
    {"input_pos", Feed::positions},
    {"positions", Feed::positions},
    {"mask", Feed::mask},
    {"attn_mask", Feed::mask},
    {"local_mask", Feed::local_mask},
    {"attn_mask_local", Feed::local_mask},
    {"local_attn_mask", Feed::local_mask},
    {"param_tensor", Feed::parameters},
});

std::optional<Feed> feed_named(std::string_view name);

/// A copy of what a signature says of an input or output, which outlasts edits.
struct Port {
  std::string name;
  ValueRef value;  ///< Only until the next edit.
  TensorType type = TensorType::FLOAT32;
  std::vector<int64_t> sizes;

  /// These two give 0 for an axis that it lacks.
  [[nodiscard]] int64_t size(size_t axis) const { return axis < sizes.size() ? sizes[axis] : 0; }
  [[nodiscard]] int64_t width() const { return size(sizes.size() - 1); }
};

using Ports = std::map<std::string, Port, std::less<>>;

/// Null if there is none.
const Port* find_port(const Ports& ports, std::string_view name);

/// A signature.
struct Step {
  std::string key;
  Ports inputs;
  Ports outputs;

  [[nodiscard]] bool is_prefill() const { return key.starts_with("prefill"); }
  /// Null if it takes none.
  [[nodiscard]] const Port* input(Feed feed) const;
  /// The last size of that input, or else 0.
  [[nodiscard]] int64_t width(Feed feed) const;
  /// How many tokens it takes.
  [[nodiscard]] int64_t length() const { return width(Feed::positions); }
};

std::vector<Step> steps_of(const Module& module);

/// The axis of an input that its tokens lie along. Nothing for the parameters.
std::optional<size_t> token_axis(const Port& port, Feed feed);

/// Any module gives one. It is a language model if it has a `cache_length`.
class LanguageModel {
 public:
  /// Where no states are `listed`, they are found by their names.
  LanguageModel(const Module& module, const std::vector<State>& listed);

  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  /// Null if there is none.
  [[nodiscard]] const Step* decode() const;
  /// The shortest first.
  [[nodiscard]] std::vector<const Step*> prefills() const;
  [[nodiscard]] const std::vector<SizedState>& states() const { return states_; }

  /// That of the shortest global cache; 0 if there is none.
  [[nodiscard]] int64_t cache_length() const { return cache_length_; }
  [[nodiscard]] bool is_dynamic() const { return cache_length_ == dynamic; }
  /// Whether a prefill's local mask is as wide as a ring buffer and the new tokens together.
  [[nodiscard]] bool has_ring_mask() const { return has_ring_mask_; }
  /// As exports for the GPU do.
  [[nodiscard]] bool updates_caches_in_composites() const { return updates_caches_in_composites_; }
  /// Whether a state is a cache that holds only the latest tokens.
  [[nodiscard]] bool is_ring(const SizedState& state) const;
  /// Whether it holds all of the context.
  [[nodiscard]] bool is_full(const SizedState& state) const {
    return state.axis && (state.is_global() || state.is_local()) && !is_ring(state);
  }
  /// The lengths of the ring buffers.
  [[nodiscard]] std::set<int64_t> rings() const;

 private:
  void find_states(const Module& module);

  std::vector<Step> steps_;
  std::vector<SizedState> states_;
  int64_t cache_length_ = 0;
  bool has_ring_mask_ = false;
  bool updates_caches_in_composites_ = false;
};

}  // namespace shaper::lm
