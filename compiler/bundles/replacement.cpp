// Putting another model into a bundle.

#include "compiler/bundles/bundle.h"
#include "compiler/queries/language_info.h"
#include "passes/analysis/position_tables.h"
#include "passes/target/tables/litert_lm.h"

namespace shaper {
namespace {

/// `(f32 of rank 4) -> (f32 of rank 2)`: what the program that runs a model relies on at any size.
std::string outline_of(const Graph& graph) {
  const auto list = [&](const std::vector<ValueId>& ports) {
    std::vector<std::string> texts;
    for (const ValueId id : ports) {
      texts.push_back(fmt::format("{} of rank {}", short_name_of(known_type(graph[id])),
                                  known_shape(graph[id]).value_or(Dims{}).size()));
    }
    return fmt::to_string(fmt::join(texts, ", "));
  };
  return fmt::format("({}) -> ({})", list(graph.inputs()), list(graph.outputs()));
}

/// How many values an input can have that is looked up in tables, as a token or a position is.
int64_t least_rows(const Module& module, ValueRef input) {
  int64_t least = max_size;
  for (const lm::PositionTable& table : lm::find_position_tables(module, input))
    least = std::min(least, table.positions);
  return least;
}

void require_same_ports(const Module& old, const Module& now) {
  const GraphId first(0);
  if (outline_of(now[first]) != outline_of(old[first])) {
    fail("the new model takes and returns {}, but the bundle's {}", outline_of(now[first]),
         outline_of(old[first]));
  }
  for (size_t i = 0; i < old[first].inputs().size(); ++i) {
    const int64_t before = least_rows(old, {first, old[first].inputs()[i]});
    const int64_t rows = least_rows(now, {first, now[first].inputs()[i]});
    if (before != max_size && rows < before)
      fail("the new model looks input {} up in {} rows, but the bundle's in {}", i, rows, before);
  }
}

int64_t vocabulary_of(const lm::LanguageModel& model) {
  const lm::Step* decode = model.decode();
  const lm::Port* logits = decode == nullptr ? nullptr : find_port(decode->outputs, "logits");
  return logits == nullptr ? 0 : logits->width();
}

/// Those that the model's names and operators show, and those that only the old list has.
std::vector<lm::State> states_of_new_model(const Module& module,
                                           const std::vector<lm::State>& listed) {
  const lm::LanguageModel model(module, {});
  if (listed.empty() || model.decode() == nullptr) return listed;
  std::map<std::string, lm::State> states;
  for (const lm::State& state : listed) {
    if (model.decode()->inputs.contains(state.name)) states[state.name] = state;
  }
  const bool is_ring_hidden = model.has_ring_mask() && model.rings().empty();
  for (const lm::State& state : model.states()) {
    if ((state.axis && !is_ring_hidden) || !states.contains(state.name)) states[state.name] = state;
  }
  const auto all = states | std::views::values;
  return {all.begin(), all.end()};
}

/// The `max_num_tokens` for a model that comes without metadata.
int64_t limit_for(const Module& module, const lm::LanguageModel& model,
                  const lm::LanguageModel& before, const lm::Settings& old) {
  const int64_t length = model.cache_length();
  if (length == before.cache_length() && !model.is_dynamic()) return old.most_tokens;
  if (has_placeholder_context(model)) return lm::context_for_placeholder(length);
  if (!model.is_dynamic()) return length;
  return std::min(before.cache_length() != 0 ? context_of(before, old) : lm::default_context,
                  least_rows(module, model.decode()->input(lm::Feed::positions)->value));
}

}  // namespace

/// Takes the ExecutorMetadata of the bundle that a new language model comes from.
std::optional<lm::Settings> Model::Bundle::adopt_metadata(Bundle& donor) {
  const auto is_executor = [](const BundleMessage& message) {
    return message.section->kind == SectionKind::executor_metadata;
  };
  const auto ours = std::ranges::find_if(messages_, is_executor);
  const auto theirs = std::ranges::find_if(donor.messages_, is_executor);
  if (ours == messages_.end() || theirs == donor.messages_.end()) return std::nullopt;
  ours->bytes = theirs->bytes;
  return donor.language_settings();
}

/// For a language model that has just taken the place of `old`. `donor` may be null.
std::vector<std::string> Model::Bundle::adopt_language_model(const Module& old, Bundle* donor) {
  Session& session = *language_member()->model.session_;
  const Module& module = session.module();
  lm::Settings& settings = *session.language;
  const lm::LanguageModel before(old, settings.states);
  const std::optional<lm::Settings> given =
      donor != nullptr ? adopt_metadata(*donor) : std::nullopt;
  if (given) {
    settings = *given;
  } else {
    settings.states = states_of_new_model(module, settings.states);
  }
  const lm::LanguageModel model(module, settings.states);
  lm::refuse_any(find_breaches(model));
  require_language_model(model);
  if (vocabulary_of(before) != 0 && vocabulary_of(before) != vocabulary_of(model)) {
    fail("the new model has a vocabulary of {}, and the bundle's tokenizer was for one of {}",
         vocabulary_of(model), vocabulary_of(before));
  }
  if (!given && model.has_ring_mask() && model.rings() != before.rings()) {
    fail(
        "the new model has other ring buffers, and only a bundle tells their sliding window\n"
        "  hint: give the .litertlm file that it is from");
  }
  if (!given) settings.most_tokens = limit_for(module, model, before, settings);
  baseline_ = std::make_shared<const Baseline>(Baseline{.model = model, .breached_rules = {}});
  store_language_settings();
  return describe_context(language_info(model, settings, true));
}

std::vector<std::string> Model::Bundle::replace(const Replacement& replacement) {
  Member& member = find(replacement.model);
  settle_metadata();
  const std::shared_ptr<Session> old = member.model.session_;
  if (!old->language) member.model.infer();

  Model loaded = Model::load(replacement.path, old->settings());
  if (loaded.bundled_models().size() > 1) loaded.select_model(member.name);
  loaded.infer();
  const std::shared_ptr<Session> session =
      loaded.session_->guard([&] { return loaded.session_->copy_into_bundle(*old); });
  member.model.session_ = session;

  std::vector<std::string> lines = session->ask([&](const Module& module) {
    if (session->language) return adopt_language_model(old->module(), loaded.bundle_.get());
    require_same_ports(old->module(), module);
    return std::vector<std::string>{};
  });
  require_no_new_breach();
  return lines;
}

}  // namespace shaper
