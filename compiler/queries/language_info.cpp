// What a user wants to know of a language model.

#include "compiler/queries/language_info.h"

#include "passes/target/tables/litert_lm.h"

namespace shaper {
namespace {

/// Without the axis that is left out, and 0 if another is dynamic.
uint64_t bytes_of_state(const lm::Port& port, std::optional<size_t> left_out) {
  std::vector<int64_t> sizes = port.sizes;
  if (left_out && *left_out < sizes.size()) sizes[*left_out] = 1;
  const int64_t count = product(to_dims(sizes)).number().value_or(0);
  return count > 0 ? byte_size(port.type, static_cast<uint64_t>(count)).value_or(0) : 0;
}

std::optional<int64_t> unless_dynamic(int64_t size) {
  return size == lm::dynamic ? std::nullopt : std::optional(size);
}

}  // namespace

std::optional<std::string> why_no_language_model(const lm::LanguageModel& model) {
  const lm::Step* decode = model.decode();
  if (decode == nullptr) return "it has no signature 'decode'";
  if (decode->input(lm::Feed::positions) == nullptr) return "'decode' takes no 'input_pos'";
  for (const lm::SizedState& state : model.states()) {
    if (state.type == lm::State::Type::fixed) continue;
    if (state.length == 0 || state.type == lm::State::Type::unknown)
      return fmt::format("it is unclear how {} holds its tokens", quote(state.name));
    if (!model.is_full(state)) continue;
    for (const lm::Step& step : model.steps()) {
      const lm::Port* cache = find_port(step.inputs, state.name);
      if (cache != nullptr && cache->size(*state.axis) != model.cache_length())
        return fmt::format("its caches differ in length, as {} of {} does", quote(state.name),
                           quote(step.key));
    }
  }
  if (model.cache_length() == 0) return "it has no global cache, such as 'kv_cache_k_0'";
  for (const lm::Step* prefill : model.prefills()) {
    if (prefill->length() == 0) return quote(prefill->key) + " takes no 'input_pos'";
  }
  return std::nullopt;
}

void require_language_model(const lm::LanguageModel& model) {
  if (const auto reason = why_no_language_model(model)) {
    fail(
        "this is not a language model as LiteRT-LM's CPU and GPU run them: {}\n"
        "  hint: --resize changes the shapes of any model",
        *reason);
  }
}

LanguageModelInfo language_info(const lm::LanguageModel& model, const lm::Settings& settings,
                                bool is_bundled) {
  LanguageModelInfo info{.cache_length = unless_dynamic(model.cache_length())};
  if (is_bundled) {
    info.context = context_of(model, settings);
    info.can_be_lowered = has_placeholder_context(model);
    info.longest_prompt = longest_prompt(model, settings);
    info.prefill = prefill_lengths_of(model);
  } else {
    info.context = info.cache_length;
    std::ranges::transform(model.prefills(), std::back_inserter(info.prefill), &lm::Step::length);
  }
  std::erase(info.prefill, lm::dynamic);
  for (const lm::SizedState& state : model.states()) {
    const lm::Port* port = find_port(model.decode()->inputs, state.name);
    if (port == nullptr) continue;
    if (model.is_full(state)) {
      info.cache_bytes_per_token += bytes_of_state(*port, state.axis);
    } else {
      info.fixed_state_bytes += bytes_of_state(*port, std::nullopt);
    }
  }
  return info;
}

std::vector<std::string> describe_context(const LanguageModelInfo& info) {
  std::string context = info.context ? fmt::format("{} tokens", *info.context) : "up to the caller";
  if (!info.cache_length) {
    context += ", in a cache that grows; for the CPU";
  } else if (info.can_be_lowered) {
    context +=
        fmt::format(", or fewer if asked on loading ({} is a placeholder)", *info.cache_length);
  } else if (info.cache_length != info.context) {
    context += fmt::format(", in a cache of {}", *info.cache_length);
  }
  if (info.longest_prompt && info.cache_length && info.context > lm::default_context)
    context += fmt::format("; on a GPU, more than {} need the caller's max_num_tokens",
                           lm::default_context);
  std::string prefill = info.prefill.empty()
                            ? "none"
                            : fmt::format("{} tokens at once", fmt::join(info.prefill, ", "));
  if (!info.cache_length) prefill = "any number of tokens at once";
  if (info.context && info.longest_prompt && *info.longest_prompt + 1 < *info.context) {
    prefill += fmt::format(
        "; a prompt can use only {} of the context, as its last piece must fit whole; {} are left",
        *info.longest_prompt, *info.context - *info.longest_prompt);
  }
  return {"context: " + context, "prefill: " + prefill};
}

}  // namespace shaper
