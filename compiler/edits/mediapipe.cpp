// Making a Model one that MediaPipe's Tasks take.

#include "compiler/session.h"
#include "passes/interface/describe.h"
#include "passes/interface/raw_pixels.h"
#include "passes/target/mediapipe_breaches.h"

namespace shaper {
namespace {

bool has_rule(const Breaches& breaches, std::string_view rule) {
  return std::ranges::count(breaches, rule, &Breach::rule) > 0;
}

std::string line_for_breach(const Breach& breach) {
  return fmt::format("MediaPipe {}; {}", breach.reason, breach.advice);
}

mediapipe::Place place_of(const ModelState& model) {
  return model.is_in_task ? mediapipe::Place::in_bundle : mediapipe::Place::alone;
}

}  // namespace

bool Model::Session::is_for_mediapipe(std::optional<FileFormat> asked) const {
  return target ? target->is_mediapipe() : is_in_task && !asked;
}

// The default target leaves what the input had.
void Model::Session::prepare_for_mediapipe() {
  if (module_->find_metadata(description_name) == nullptr) return;
  infer();
  const Breaches breaches = find_breaches(*module_, place_of(*this));
  const auto is_to_go = [&](std::string_view rule) {
    if (!has_rule(breaches, rule)) return false;
    if (target) return true;
    const std::unique_ptr<Module> original = read_again();
    return !original || !has_rule(find_breaches(*original, place_of(*this)), rule);
  };
  if (is_to_go(mediapipe::compression_rule)) store_named_files(amend());
  if (is_to_go(mediapipe::names_rule)) name_all_ports(amend());
  if (!is_to_go(mediapipe::channels_rule)) return;
  std::vector<ValueId> inputs;
  for (const Tensor input : inputs_normalized_by_channel(*module_)) inputs.push_back(input.id());
  take_raw_pixels(inputs);
}

Breaches Model::Session::mediapipe_breaches() {
  infer();
  Breaches breaches = find_breaches(*module_, place_of(*this));
  if (restructurings > 0 || given_->resized()) {
    if (const std::unique_ptr<Module> original = read_again())
      std::ranges::move(mediapipe::find_harmful_changes(*original, *module_),
                        std::back_inserter(breaches));
  }
  return breaches;
}

void Model::Session::require_no_new_breach() {
  const Breaches breaches = mediapipe_breaches();
  if (breaches.empty()) return;
  const std::unique_ptr<Module> original = read_again();
  const Breaches old = original ? find_breaches(*original, place_of(*this)) : breaches;
  std::string lines;
  for (const Breach& breach : breaches) {
    if (has_rule(old, breach.rule)) {
      listener_.warn(line_for_breach(breach));
    } else {
      lines += "\n  " + line_for_breach(breach);
    }
  }
  if (lines.empty()) return;
  fail(
      "it would no longer run on MediaPipe, the default target of a .task file{}\n"
      "  hint: if it is for another runtime, name that, as in --target litert",
      lines);
}

}  // namespace shaper
