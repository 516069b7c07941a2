#include "passes/target/tables/litert_lm.h"

#include <bit>

namespace shaper::lm {

bool is_native_composite(Operator op) {
  return op.is(OpCode::STABLEHLO_COMPOSITE) &&
         std::ranges::count(native_composites,
                            text_of(op.options<schema::StableHLOCompositeOptions>().name())) > 0;
}

bool is_placeholder(int64_t size) {
  for (int64_t divisor = 2; divisor * divisor <= size; ++divisor) {
    if (size % divisor == 0) return false;
  }
  return size > 10;
}

int64_t length_on_loading(int64_t stored) {
  constexpr int64_t block = 256;
  if (!is_placeholder(stored)) return stored;
  if (stored > block) return stored / block * block;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(stored)));
}

int64_t context_for_placeholder(int64_t placeholder) {
  constexpr int64_t usual_step = 32;
  const int64_t round = placeholder / usual_step * usual_step;
  const bool is_next_prime =
      std::ranges::none_of(std::views::iota(round, placeholder), is_placeholder);
  return round > 0 && is_next_prime ? round : placeholder - 1;
}

bool has_placeholder_context(const LanguageModel& model) {
  return model.cache_length() > 0 && is_placeholder(model.decode()->width(Feed::mask));
}

int64_t context_of(const LanguageModel& model, const Settings& settings) {
  const int64_t cache = model.cache_length();
  const int64_t limit = settings.most_tokens > 0 ? settings.most_tokens : default_context;
  if (limit < cache || model.is_dynamic()) return limit;
  return has_placeholder_context(model) ? length_on_loading(cache) : cache;
}

std::vector<int64_t> prefill_lengths_of(const LanguageModel& model) {
  std::vector<int64_t> lengths;
  for (const Step* prefill : model.prefills())
    lengths.push_back(length_on_loading(prefill->length()));
  std::ranges::sort(lengths);
  return lengths;
}

int64_t longest_prompt(const LanguageModel& model, const Settings& settings) {
  const int64_t context = context_of(model, settings);
  if (model.is_dynamic()) return context - 1;
  const int64_t cache = has_placeholder_context(model) ? context : model.cache_length();
  const std::vector<int64_t> lengths = prefill_lengths_of(model);
  if (lengths.empty() || lengths[0] < 1) return 0;
  const auto fits = [&](int64_t prompt) {
    int64_t rest = prompt;
    for (const int64_t length : lengths | std::views::reverse) rest %= length;
    return prompt + (rest > 0 ? lengths[0] - rest : 0) <= cache;
  };
  int64_t longest = std::clamp<int64_t>(cache - lengths[0], 0, context - 1);
  while (longest + 1 < context && fits(longest + 1)) ++longest;
  return longest;
}

int64_t longest_prefill(const LanguageModel& model, const Settings& settings) {
  const std::set<int64_t> rings = model.rings();
  if (rings.empty()) return max_size;
  int64_t longest = *rings.begin() - settings.sliding_window;
  for (const Step* prefill : model.prefills()) longest = std::max(longest, prefill->length());
  return longest;
}

}  // namespace shaper::lm
