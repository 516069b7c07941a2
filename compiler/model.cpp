// Loading and copying a model, and picking one of a bundle.

#include "circle_shaper/model.h"

#include "compiler/bundles/bundle.h"
#include "importers/bundles/bundle_importer.h"

namespace shaper {

Model::Model(std::shared_ptr<Session> session, std::unique_ptr<Bundle> bundle)
    : session_(std::move(session)), bundle_(std::move(bundle)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Model Model::Session::load(const std::string& path, const Settings& settings,
                           const std::function<std::unique_ptr<Source>(const Listener&)>& open) {
  auto session = std::make_shared<Session>(path, settings);
  std::unique_ptr<Source> source = session->guard([&] { return open(session->listener()); });
  auto layout = session->guard([&] { return import_bundle(source->bytes()); });
  if (!layout) {
    session->guard([&] {
      session->read(std::move(source));
      session->take_target_from_budget();
    });
    return Model(std::move(session), nullptr);
  }
  auto bundle = std::make_unique<Bundle>(session, std::move(source), std::move(*layout), settings);
  session = bundle->members()[0].model.session_;
  return Model(std::move(session), std::move(bundle));
}

Model Model::load(const std::string& path, const Settings& settings) {
  return Session::load(path, settings, [&](const Listener& listener) {
    return settings.map_file ? Source::open(path) : Source::read(path, listener);
  });
}

Model Model::from_bytes(std::string contents, const Settings& settings) {
  return Session::load("", settings, [&](const Listener& /*listener*/) {
    return std::make_unique<Source>(std::move(contents));
  });
}

Model Model::copy() const { return copy(session_->settings()); }

Model Model::copy(const Settings& settings) const {
  return session_->guard([&] {
    if (!bundle_) return Model(session_->copy(settings), nullptr);
    auto bundle = std::make_unique<Bundle>(*bundle_, settings);
    std::shared_ptr<Session> selected = bundle->find(session_->member()).model.session_;
    return Model(std::move(selected), std::move(bundle));
  });
}

std::vector<std::string> Model::bundled_models() const {
  std::vector<std::string> names;
  if (bundle_)
    std::ranges::transform(bundle_->members(), std::back_inserter(names), &Bundle::Member::name);
  return names;
}

void Model::select_model(std::string_view name) {
  if (!bundle_) session_->guard([] { fail<BadRequest>("this is a plain model, not a bundle"); });
  session_ = bundle_->select(name).model.session_;
}

void Model::register_rule(const std::string& custom_operator, CustomRule rule) {
  if (bundle_) {
    for (Bundle::Member& member : bundle_->members())
      member.model.register_rule(custom_operator, rule);
    return;
  }
  session_->edit_options().custom_rules[custom_operator] =
      [rule = std::move(rule)](Operation& operation) {
        CustomCall call(operation);
        rule(call);
      };
}

void Model::annotate() { session_->annotates = true; }

size_t Model::infer() {
  return session_->guard([&] { return session_->infer().rule().take_visits(); });
}

}  // namespace shaper
