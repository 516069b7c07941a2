#pragma once

// What a bundle's metadata says of its language model.

#include "passes/metadata/bundle_messages.h"

namespace shaper::lm {

/// A tensor that one call returns, and the next one takes.
struct State {
  /// As `ExecutorMetadata` numbers them.
  enum class Type : uint8_t { unknown, global_key, global_value, local_key, local_value, fixed };

  std::string name;
  Type type = Type::unknown;
  std::optional<size_t> axis{};  ///< The one that tokens lie along.

  [[nodiscard]] bool is_global() const {
    return type == Type::global_key || type == Type::global_value;
  }
  [[nodiscard]] bool is_local() const {
    return type == Type::local_key || type == Type::local_value;
  }
};

/// A number that is not set is 0.
struct Settings {
  std::vector<State> states;
  int64_t sliding_window = 0;
  int64_t most_tokens = 0;
  bool is_of_bundle = false;
};

/// From a `StateBuffer`.
State read_state(std::string_view message);
Settings read_settings(const BundleMessages& messages);

/// A state, and how many tokens it holds.
struct SizedState : State {
  int64_t length = 0;
};

/// Makes the metadata describe a model with these states, of which a chat may use `most_tokens`,
/// unless that is 0. `cache_length` is that of its global caches.
void write_settings(BundleMessages& messages, const std::vector<SizedState>& states,
                    int64_t cache_length, int64_t most_tokens);

}  // namespace shaper::lm
