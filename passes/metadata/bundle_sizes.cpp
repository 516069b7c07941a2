#include "passes/metadata/bundle_sizes.h"

#include "passes/metadata/language_settings.h"

namespace shaper {
namespace {

/// The length that several axes have room for: the longest was `before`, and of those that were so
/// long, the shortest is now `after`.
struct SharedLength {
  int64_t before = 0;
  int64_t after = 0;

  void add(SharedLength axis) {
    if (axis.after < 0 || axis.before < before) return;
    after = axis.before > before ? axis.after : std::min(after, axis.after);
    before = axis.before;
  }
};

SharedLength state_length(const lm::State& state, const std::vector<InputHistory>& inputs) {
  SharedLength length;
  const size_t axis = state.axis.value_or(0);
  for (const InputHistory& input : inputs) {
    if (input.name == state.name && axis < input.before.size())
      length.add({.before = input.before[axis], .after = input.after[axis]});
  }
  return length;
}

/// Where nothing says which axis is the sequence, it is the longest that changed, but for the
/// batch.
SharedLength changed_length(const std::vector<InputHistory>& inputs, std::string_view name_part) {
  SharedLength length;
  for (const auto& [name, before, after] : inputs) {
    if (name.find(name_part) == std::string::npos) continue;
    for (size_t axis = 1; axis < before.size(); ++axis) {
      if (before[axis] != after[axis]) length.add({.before = before[axis], .after = after[axis]});
    }
  }
  return length;
}

/// How many tokens the caches hold. Those of a sliding window set no limit.
SharedLength cache_length(const BundleMessages& messages, const std::vector<InputHistory>& inputs) {
  SharedLength length;
  for (const lm::State& state : lm::read_settings(messages).states) {
    if (state.is_global()) length.add(state_length(state, inputs));
  }
  return length.before > 0 ? length : changed_length(inputs, "cache");
}

class MessageUpdater {
 public:
  MessageUpdater(SharedLength cache, const std::vector<InputHistory>& inputs,
                 const Listener& listener)
      : cache_(cache), inputs_(inputs), listener_(listener) {}

  [[nodiscard]] std::string run(SectionKind kind, std::string_view message) const {
    switch (kind) {
      case SectionKind::llm_metadata:
        return limit(message, proto::max_num_tokens, "max_num_tokens", cache_);
      case SectionKind::executor_metadata:
        return proto::with_strings(message, proto::llm_executor,
                                   [&](std::string_view old) { return executor(old); });
      case SectionKind::embedding_metadata: {
        const SharedLength length = changed_length(inputs_, "");
        return limit(follow(message, proto::min_input_length, "min_input_length", length),
                     proto::max_input_length, "max_input_length", length);
      }
      case SectionKind::llm_parameters:
        return proto::with_strings(message, proto::transformer, [&](std::string_view old) {
          return limit(old, proto::max_seq_length, "max_seq_length", cache_);
        });
      default: return std::string(message);
    }
  }

 private:
  [[nodiscard]] std::string executor(std::string_view message) const {
    return proto::with_strings(
        limit(message, proto::max_history_size, "max_history_size", cache_), proto::state_buffers,
        [&](std::string_view state) {
          const SharedLength length = state_length(lm::read_state(state), inputs_);
          return limit(follow(state, proto::minimum_length, "minimum_sequence_length", length),
                       proto::maximum_length, "maximum_sequence_length", length);
        });
  }

  /// A number that was the length follows it, and one that was within it stays so.
  [[nodiscard]] std::string follow(std::string_view message, proto::Tag tag, std::string_view name,
                                   SharedLength length) const {
    return proto::with_numbers(message, tag, [&](int64_t old) {
      if (length.before == length.after || old > length.before) return old;
      const int64_t now = old == length.before ? length.after : std::min(old, length.after);
      if (now != old && listener_.trace)
        listener_.trace(fmt::format("the bundle's {}: {} -> {}", name, old, now));
      return now;
    });
  }

  /// The same, for a number that keeps a runtime from using more.
  [[nodiscard]] std::string limit(std::string_view message, proto::Tag tag, std::string_view name,
                                  SharedLength length) const {
    std::string result = follow(message, tag, name, length);
    const int64_t now = proto::number_in(result, tag).value_or(0);
    if (length.before != length.after && now > 0 && now != length.after) {
      listener_.warn(fmt::format(
          "the bundle's {} stays {}, as it was not the length that changed from {} to {}", name,
          now, length.before, length.after));
    }
    return result;
  }

  SharedLength cache_;
  const std::vector<InputHistory>& inputs_;
  const Listener& listener_;
};

}  // namespace

void follow_sizes(BundleMessages& messages, const std::vector<InputHistory>& inputs,
                  const Listener& listener) {
  const auto is_same = [](const InputHistory& input) { return input.before == input.after; };
  if (std::ranges::all_of(inputs, is_same)) return;
  const MessageUpdater updater(cache_length(messages, inputs), inputs, listener);
  for (auto& [section, bytes] : messages) bytes = updater.run(section->kind, bytes);
}

}  // namespace shaper
