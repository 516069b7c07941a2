// The language model of a bundle: keeping it and the metadata as LiteRT-LM needs them.

#include <cctype>

#include "compiler/bundles/bundle.h"
#include "compiler/edits/language.h"

namespace shaper {
namespace {

constexpr std::string_view main_type = "tf_lite_prefill_decode";

constexpr std::array<std::pair<lm::Feed, std::string_view>, 2> embedder_types{
    {{lm::Feed::embeddings, "tf_lite_embedder"},
     {lm::Feed::per_layer_embeddings, "tf_lite_per_layer_embedder"}}};

/// These compute masks and update caches for an NPU's model, which has its sizes compiled in.
constexpr std::array<std::string_view, 2> npu_types{"tf_lite_aux", "tf_lite_mtp_aux"};

}  // namespace

const Module* Model::Bundle::model_of_type(std::string_view type) const {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto found = std::ranges::find_if(
      members_, [&](const Member& each) { return std::ranges::equal(each.name, type, {}, lower); });
  return found == members_.end() ? nullptr : &found->model.session_->module();
}

void Model::Bundle::find_language_model() {
  const Module* named = model_of_type(main_type);
  const auto found = std::ranges::find_if(members_, [&](const Member& member) {
    const Module& module = member.model.session_->module();
    if (named != nullptr) return &module == named;
    return is_outermost(member) &&
           std::ranges::count(module.signatures, "decode", &Signature::key) > 0;
  });
  if (found == members_.end()) return;
  Session& session = *found->model.session_;
  session.language = lm::read_settings(messages_);
  Baseline baseline{.model = {session.module(), session.language->states}, .breached_rules = {}};
  for (Breach& breach : find_breaches(baseline.model))
    baseline.breached_rules.insert(std::move(breach.rule));
  baseline_ = std::make_shared<const Baseline>(std::move(baseline));
}

Model::Bundle::Member* Model::Bundle::language_member() {
  const auto found = std::ranges::find_if(
      members_, [](const Member& member) { return member.model.session_->language.has_value(); });
  return found == members_.end() ? nullptr : &*found;
}

lm::Settings Model::Bundle::language_settings() {
  return lm::read_settings(updated_messages(*layout_, Listener{}));
}

Breaches Model::Bundle::find_breaches(const lm::LanguageModel& model) {
  const Session& session = *language_member()->model.session_;
  Breaches all = lm::find_breaches(session.module(), model, *session.language);
  for (const auto& [feed, type] : embedder_types)
    std::ranges::move(find_embedder_breaches(model, feed, model_of_type(type)),
                      std::back_inserter(all));
  return all;
}

void Model::Bundle::require_no_new_breach() {
  if (!baseline_) return;
  Session& session = *language_member()->model.session_;
  session.ask([&](const Module& module) {
    const lm::LanguageModel model(module, session.language->states);
    Breaches breaches = find_harmful_changes(baseline_->model, model, *session.language);
    const bool excuses_none = session.target && session.target->is_litert_lm();
    for (Breach& breach : find_breaches(model)) {
      if (excuses_none || !baseline_->breached_rules.contains(breach.rule))
        breaches.push_back(std::move(breach));
    }
    lm::refuse_any(breaches);
  });
}

/// Says that the metadata describes the models as they are now.
void Model::Bundle::note_inputs() {
  for (Member& member : members_) {
    if (is_outermost(member)) member.inputs = inputs_of(member.model.session_->module());
  }
}

/// Makes the metadata follow the resizes so far.
void Model::Bundle::settle_metadata() {
  for (const Member& member : members_) {
    Session& session = *member.model.session_;
    session.guard([&] { session.settle_sizes(); });
  }
  file_->guard([&] { messages_ = updated_messages(*layout_, Listener{}); });
  note_inputs();
  if (const Member* member = language_member())
    member->model.session_->language = lm::read_settings(messages_);
}

/// Writes the language model's own settings into the metadata.
void Model::Bundle::store_language_settings() {
  Session& session = *language_member()->model.session_;
  const lm::LanguageModel model(session.module(), session.language->states);
  const int64_t most_tokens = session.language->most_tokens;
  std::vector<lm::SizedState> states = model.states();
  for (lm::SizedState& state : states) {
    if (state.length == lm::dynamic) state.length = most_tokens;
  }
  file_->guard([&] {
    lm::write_settings(messages_, states, model.is_dynamic() ? most_tokens : model.cache_length(),
                       most_tokens);
  });
  note_inputs();
}

std::vector<std::string> Model::Bundle::edit_language_model(const Pipeline& pipeline) {
  const Member* member = language_member();
  file_->guard([&] {
    if (member == nullptr)
      fail("this bundle holds no language model: none of {} has the signature 'decode'",
           list_names());
    if (pipeline.model && &find(*pipeline.model) != member)
      fail<BadRequest>("{} is not the language model; that is {}", quote(*pipeline.model),
                       quote(member->name));
    for (const std::string_view type : npu_types) {
      if (model_of_type(type) != nullptr)
        fail("this bundle is made for an NPU, whose sizes cannot change: it has the model {}",
             quote(type));
    }
  });
  settle_metadata();

  using Output = LanguageEdit::Output;
  const bool can_set_limit = std::ranges::any_of(messages_, [](const BundleMessage& message) {
    return message.section->kind == SectionKind::llm_metadata;
  });
  Output output = can_set_limit ? Output::litertlm : Output::task;
  if (output_format_of(pipeline.rewrites)) output = Output::plain;

  Session& session = *member->model.session_;
  LanguageEdit edit = session.guard([&] { return LanguageEdit(session, pipeline, output); });
  std::vector<std::string> lines = session.guard([&] { return edit.run(); });
  for (const Member& other : members_) {
    Session& theirs = *other.model.session_;
    if (&other != member) theirs.guard([&] { edit.follow(theirs); });
  }
  store_language_settings();
  if (output != Output::plain) require_no_new_breach();
  return lines;
}

}  // namespace shaper
