#include "passes/metadata/language_settings.h"

#include <map>

namespace shaper::lm {
namespace {

constexpr std::array state_names{proto::prefill_input, proto::prefill_output, proto::decode_input,
                                 proto::decode_output};

void read_executor(std::string_view executor, Settings& settings) {
  for (const std::string_view state : proto::strings_in(executor, proto::state_buffers))
    settings.states.push_back(read_state(state));
  for (const std::string_view masks : proto::strings_in(executor, proto::mask_settings))
    settings.sliding_window = proto::number_in(masks, proto::sliding_window_size).value_or(0);
}

/// For a limit of which 0 says that there is none.
std::string with_limit(std::string_view message, proto::Tag tag, int64_t limit) {
  return proto::with_numbers(message, tag, [&](int64_t old) { return old > 0 ? limit : old; });
}

std::string updated_state(std::string message, const SizedState& state) {
  if (state.type != State::Type::unknown)
    proto::set_number(message, proto::state_type, static_cast<int64_t>(state.type));
  if (!state.axis) return message;
  proto::set_number(message, proto::sequence_axis, static_cast<int64_t>(*state.axis));
  const auto old_length = proto::number_in(message, proto::maximum_length);
  message = proto::with_numbers(message, proto::minimum_length, [&](int64_t old) {
    return old == old_length ? state.length : std::min(old, state.length);
  });
  return with_limit(message, proto::maximum_length, state.length);
}

std::string new_state(const SizedState& state) {
  std::string message;
  for (const proto::Tag tag : state_names) proto::add_string(message, tag, state.name);
  message = updated_state(message, state);
  if (state.axis) proto::set_number(message, proto::maximum_length, state.length);
  return message;
}

std::string updated_executor(std::string_view old, const std::vector<SizedState>& states,
                             int64_t cache_length) {
  std::string message = with_limit(old, proto::max_history_size, cache_length);
  if (proto::strings_in(old, proto::state_buffers).empty()) return message;
  std::map<std::string_view, const SizedState*> unlisted;
  for (const SizedState& state : states) unlisted[state.name] = &state;
  message = proto::with_strings(message, proto::state_buffers, [&](std::string_view listed) {
    const auto state = unlisted.extract(read_state(listed).name);
    return state ? std::optional(updated_state(std::string(listed), *state.mapped()))
                 : std::nullopt;
  });
  for (const auto& [name, state] : unlisted)
    proto::add_string(message, proto::state_buffers, new_state(*state));
  return message;
}

}  // namespace

State read_state(std::string_view message) {
  State state;
  for (const proto::Tag tag : state_names) {
    for (const std::string_view name : proto::strings_in(message, tag)) {
      if (state.name.empty()) state.name = name;
    }
  }
  const int64_t type = proto::number_in(message, proto::state_type).value_or(0);
  if (type > 0 && type <= static_cast<int64_t>(State::Type::fixed))
    state.type = static_cast<State::Type>(type);
  if (const auto axis = proto::number_in(message, proto::sequence_axis))
    state.axis = static_cast<size_t>(*axis);
  return state;
}

Settings read_settings(const BundleMessages& messages) {
  Settings settings{.states = {}, .is_of_bundle = true};
  for (const auto& [section, bytes] : messages) {
    if (section->kind == SectionKind::llm_metadata) {
      settings.most_tokens = proto::number_in(bytes, proto::max_num_tokens).value_or(0);
    } else if (section->kind == SectionKind::executor_metadata) {
      for (const std::string_view executor : proto::strings_in(bytes, proto::llm_executor))
        read_executor(executor, settings);
    } else if (section->kind == SectionKind::llm_parameters) {
      for (const std::string_view parameters : proto::strings_in(bytes, proto::transformer))
        settings.most_tokens = proto::number_in(parameters, proto::max_seq_length).value_or(0);
    }
  }
  return settings;
}

void write_settings(BundleMessages& messages, const std::vector<SizedState>& states,
                    int64_t cache_length, int64_t most_tokens) {
  for (auto& [section, bytes] : messages) {
    if (section->kind == SectionKind::llm_metadata) {
      if (most_tokens > 0) proto::set_number(bytes, proto::max_num_tokens, most_tokens);
    } else if (section->kind == SectionKind::executor_metadata) {
      bytes = proto::with_strings(bytes, proto::llm_executor, [&](std::string_view executor) {
        return updated_executor(executor, states, cache_length);
      });
    } else if (section->kind == SectionKind::llm_parameters) {
      bytes = proto::with_strings(bytes, proto::transformer, [&](std::string_view parameters) {
        return with_limit(parameters, proto::max_seq_length, most_tokens);
      });
    }
  }
}

}  // namespace shaper::lm
