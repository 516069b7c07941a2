// Making assumptions about a Model's sizes, and taking them back.

#include "compiler/session.h"

namespace shaper {

void Model::Session::assume(std::string_view conditions) {
  edit_options().assumptions.push_back({.text = std::string(conditions), .signature = signature});
  untried_assumptions_.emplace(conditions);
}

// An assumption is only tried when shapes are inferred, as the sizes that it names may be given
// after it. If the model fails without the new ones too, they are not to blame, and stay.
void Model::Session::drop_refused_assumptions() {
  if (untried_assumptions_.empty()) return;
  InferenceOptions trial = options_;
  const auto runs = [&] {
    const Listener silent;
    try {
      Inference(*module_, *given_, trial, silent).run();
      return true;
    } catch (const Complaint&) {
      return false;
    }
  };
  const auto is_new = [&](const Assumption& one) {
    return untried_assumptions_.contains(one.text);
  };
  std::erase_if(trial.assumptions, is_new);
  if (!runs()) return;
  for (const Assumption& each : options_.assumptions) {
    if (!is_new(each)) continue;
    trial.assumptions.push_back(each);
    if (runs()) continue;
    trial.assumptions.pop_back();
    refused_assumptions_.insert(each.text);
  }
  options_.assumptions = std::move(trial.assumptions);
  untried_assumptions_.clear();
}

void Model::assume(std::string_view conditions) { session_->assume(conditions); }

std::vector<std::string> Model::assumptions() const {
  std::vector<std::string> texts;
  std::ranges::transform(session_->assumptions(), std::back_inserter(texts), &Assumption::text);
  return texts;
}

void Model::retract(std::optional<std::string_view> conditions) {
  session_->guard([&] {
    const auto is_meant = [&](const Assumption& each) {
      return !conditions || each.text == *conditions;
    };
    if (std::erase_if(session_->edit_options().assumptions, is_meant) == 0 && conditions)
      fail<BadRequest>("{} is not assumed", quote(*conditions));
  });
}

}  // namespace shaper
