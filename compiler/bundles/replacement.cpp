// Putting another model into a bundle.

#include "compiler/bundles/bundle.h"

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

}  // namespace

void Model::Bundle::replace(const Replacement& replacement) {
  Member& member = find(replacement.model);
  settle_metadata();
  const std::shared_ptr<Session> old = member.model.session_;

  Model loaded = Model::load(replacement.path, old->settings());
  if (loaded.bundled_models().size() > 1) loaded.select_model(member.name);
  loaded.infer();
  const std::shared_ptr<Session> session =
      loaded.session_->guard([&] { return loaded.session_->copy_into_bundle(*old); });
  member.model.session_ = session;

  session->ask([&](const Module& module) {
    if (session->language) return adopt_language_model(old->module());
    const std::string before = outline_of(old->module()[GraphId(0)]);
    const std::string now = outline_of(module[GraphId(0)]);
    if (now != before)
      fail("{} takes and returns {}, but the model in the bundle {}", quote(replacement.path), now,
           before);
  });
  require_no_new_breach();
}

}  // namespace shaper
