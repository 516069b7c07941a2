// A bundle or a language model in a few lines.

#include "compiler/bundles/bundle.h"
#include "compiler/queries/language_info.h"

namespace shaper {
namespace {

std::string name_of_section(const BundleSection& section) {
  switch (section.kind) {
    case SectionKind::tokenizer: return "tokenizer";
    case SectionKind::weights: return "weights";
    case SectionKind::llm_metadata: return "LlmMetadata";
    case SectionKind::executor_metadata: return "ExecutorMetadata";
    case SectionKind::embedding_metadata: return "EmbeddingMetadata";
    default: return escaped(section.name);
  }
}

std::string list_some(const std::vector<std::string>& items) {
  constexpr size_t most = 12;
  const std::string some = fmt::to_string(fmt::join(items | std::views::take(most), ", "));
  if (items.size() > most) return fmt::format("{} and {} more", some, items.size() - most);
  return items.empty() ? "none" : some;
}

std::string list_sections(const BundleLayout& layout) {
  std::vector<std::string> items;
  for (const BundleSection& section : layout.sections)
    items.push_back(
        fmt::format("{} ({})", name_of_section(section), spell_bytes(section.data.size())));
  return list_some(items);
}

std::string list_signatures(const Module& module) {
  std::vector<std::string> keys;
  for (const Signature& signature : module.signatures) keys.push_back(escaped(signature.key));
  return list_some(keys);
}

/// Data that several tensors share counts once. A type with less than a hundredth is left out.
std::string list_weights(const Module& module) {
  std::map<TensorType, uint64_t> by_type;
  std::set<const uint8_t*> seen;
  uint64_t total = 0;
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values()) {
      const Bytes data = module.data(value.buffer);
      if (data.empty() || !seen.insert(data.data()).second) continue;
      by_type[value.stored_type] += data.size();
      total += data.size();
    }
  }
  std::multimap<uint64_t, TensorType, std::greater<>> by_size;
  for (const auto& [type, bytes] : by_type) by_size.emplace(bytes, type);
  std::vector<std::string> items;
  for (const auto& [bytes, type] : by_size) {
    if (bytes * 100 >= total)
      items.push_back(fmt::format("{} {}", spell_bytes(bytes), name_of(type)));
  }
  return list_some(items);
}

std::string describe_cache(const LanguageModelInfo& info) {
  std::string text =
      fmt::format("cache: {} bytes for each token", fmt::group_digits(info.cache_bytes_per_token));
  if (info.context) {
    const auto tokens = static_cast<uint64_t>(*info.context);
    text +=
        fmt::format(", {} for the whole context", spell_bytes(info.cache_bytes_per_token * tokens));
  }
  if (info.fixed_state_bytes > 0)
    text +=
        fmt::format("; {} in ring buffers and other states", spell_bytes(info.fixed_state_bytes));
  return text;
}

}  // namespace

std::optional<LanguageModelInfo> Model::language_model() {
  const Bundle::Member* member = bundle_ ? bundle_->language_member() : nullptr;
  if (bundle_ && member == nullptr) return std::nullopt;
  Session& session = *(bundle_ ? member->model : *this).session_;
  return session.ask([&](const Module& module) -> std::optional<LanguageModelInfo> {
    const lm::Settings settings = bundle_ ? bundle_->language_settings() : lm::Settings{};
    const lm::LanguageModel model(module, settings.states);
    if (why_no_language_model(model)) return std::nullopt;
    return language_info(model, settings, bundle_ != nullptr);
  });
}

std::string Model::overview() {
  std::vector<std::string> lines;
  const auto add_model = [&](Session& session) {
    const std::string of = bundled_models().size() > 1 ? " of " + session.member() : "";
    session.guard([&] {
      lines.push_back(fmt::format("signatures{}: {}", of, list_signatures(session.module())));
      lines.push_back(fmt::format("weights{}: {}", of, list_weights(session.module())));
    });
  };
  if (bundle_) {
    lines.push_back("sections: " + list_sections(bundle_->layout()));
    for (const Bundle::Member& member : bundle_->members()) add_model(*member.model.session_);
  } else {
    add_model(*session_);
  }
  if (const auto info = language_model()) {
    std::ranges::move(describe_context(*info), std::back_inserter(lines));
    lines.push_back(describe_cache(*info));
  } else {
    lines.emplace_back("context: none, as this is not a language model for LiteRT-LM's CPU or GPU");
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace shaper
