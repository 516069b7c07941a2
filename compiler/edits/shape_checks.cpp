// Refusing to write a model whose new input sizes have changed what it does.

#include "compiler/bundles/bundle.h"
#include "compiler/hints.h"
#include "compiler/session.h"

namespace shaper {
namespace {

constexpr size_t most_changes_listed = 5;

/// The model's constants were made for every value of a dynamic size.
bool changes_static_size(const Module& module, const GivenSizes& given) {
  return std::ranges::any_of(given.all(), [&](const auto& input) {
    const Dims old = module[input.first].stored.shape().value_or(Dims{});
    const Dims now = input.second.dims();
    const auto stays = [](Dim before, Dim after) { return !before.is_number() || before == after; };
    return module[input.first].stored.ranked && !std::ranges::equal(old, now, stays);
  });
}

}  // namespace

// This replaces the facts. A model that does not run at its own sizes has no meaning to keep.
std::unique_ptr<Meanings> Model::Session::find_old_meanings() {
  forget_facts();
  InferenceOptions options = options_;
  options.assumptions.clear();
  GivenSizes as_stored(*module_);
  const Listener quiet{.progress = listener_.progress};
  Inference inference(*module_, as_stored, options, quiet);
  try {
    inference.run();
  } catch (const Fault&) {
    return std::make_unique<Meanings>();
  }
  return std::make_unique<Meanings>(*module_, inference.warned());
}

std::vector<ChangedMeaning> Model::Session::changes_since(const Meanings& old) {
  const Inference& inference = infer();
  std::map<NodeRef, std::string> warnings;
  for (const NodeRef node : inference.warned())
    warnings[node] = inference.notes().at(node).warnings[0];
  return old.changes_in(*module_, warnings);
}

std::vector<ChangedMeaning> Model::Session::pending_changes() {
  if (keeps_constants_ || !given_->resized() || !changes_static_size(*module_, *given_)) return {};
  if (pending_changes_) return *pending_changes_;
  if (!old_meanings_) old_meanings_ = find_old_meanings();
  return pending_changes_.emplace(changes_since(*old_meanings_));
}

void Model::Session::settle_changes() {
  const std::vector<ChangedMeaning> changes = pending_changes();
  if (changes.empty()) return;
  std::ranges::copy(changes, std::back_inserter(settled_changes_));
  settled_resize_hint_ = resize_hint(*module_, *given_);
}

// Indices do not outlast a cut, but the names of the tensors that stay do.
void Model::Session::follow_changes(const std::function<void()>& cut) {
  if (settled_changes_.empty()) return cut();
  const auto results = [&] {
    std::set<std::string_view> names;
    for (const Graph& graph : module_->graphs) {
      for (const Value& value : graph.values()) {
        if (value.producer && !value.name.empty()) names.insert(value.name);
      }
    }
    return names;
  };
  const std::set<std::string_view> before = results();
  cut();
  const std::set<std::string_view> after = results();
  std::erase_if(settled_changes_, [&](const ChangedMeaning& change) {
    return before.contains(change.locus->name) && !after.contains(change.locus->name);
  });
}

std::vector<ChangedMeaning> Model::Session::changed_meanings() {
  std::vector<ChangedMeaning> changes = settled_changes_;
  std::ranges::move(pending_changes(), std::back_inserter(changes));
  return changes;
}

void Model::Session::require_same_meaning() {
  const std::vector<ChangedMeaning> changes = changed_meanings();
  if (changes.empty()) return;
  std::string lines;
  for (const ChangedMeaning& change : changes | std::views::take(most_changes_listed))
    lines += "\n  " + change.message;
  if (changes.size() > most_changes_listed)
    lines += fmt::format("\n  and {} more", changes.size() - most_changes_listed);
  fail_at(changes[0].locus,
          "the new input shapes change what the model computes{}{}\n"
          "  hint: to write it with its constants as they are, as LiteRT's own resize would run "
          "it, add --keep_constants",
          lines, settled_changes_.empty() ? resize_hint(*module_, *given_) : settled_resize_hint_);
}

void Model::Session::keep_constants(bool keep) {
  keeps_constants_ = keep;
  if (keep) settled_changes_.clear();
}

void Model::keep_constants(bool keep) {
  if (!bundle_) return session_->keep_constants(keep);
  for (Bundle::Member& member : bundle_->members()) member.model.keep_constants(keep);
}

std::vector<std::string> Model::changed_meanings() {
  return session_->guard([&] {
    std::vector<std::string> lines;
    std::ranges::transform(session_->changed_meanings(), std::back_inserter(lines),
                           &ChangedMeaning::message);
    return lines;
  });
}

}  // namespace shaper
