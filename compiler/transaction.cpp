#include "compiler/transaction.h"

#include <list>

#include "compiler/bundles/bundle.h"

namespace shaper {

Model::Session::Transaction::Transaction(Session& session, Kind kind)
    : session_(session), outer_(session.transaction_) {
  if (kind == Kind::edit && (outer_ != nullptr || !session.settings_.undo_failed_edits)) return;
  state_ = static_cast<const ModelState&>(session);
  given_ = std::make_unique<GivenSizes>(*session.given_);
  included_sources_ = session.module_->source->included();
  if (kind == Kind::edit) warned_ = session.warned_;
  if (outer_ == nullptr) session.refused_assumptions_.clear();
  session.transaction_ = this;
}

Model::Session::Transaction::~Transaction() {
  if (std::uncaught_exceptions() > exceptions_at_start_) undo();
  if (module_ && outer_ != nullptr && !outer_->module_) outer_->module_ = std::move(module_);
  session_.transaction_ = outer_;
}

void Model::Session::Transaction::save_module() {
  if (!module_) module_ = static_cast<const ModuleContents&>(*session_.module_);
}

void Model::Session::Transaction::undo() noexcept {
  if (!state_) return;
  session_.forget_facts();
  session_.old_meanings_.reset();
  session_.given_ = std::move(given_);
  static_cast<ModelState&>(session_) = std::move(*state_);
  state_.reset();
  if (warned_) session_.warned_ = std::move(*warned_);
  // Or else it would fail every later edit too.
  std::erase_if(session_.options_.assumptions, [&](const Assumption& each) {
    return session_.untried_assumptions_.contains(each.text) &&
           session_.refused_assumptions_.contains(each.text);
  });
  if (module_) static_cast<ModuleContents&>(*session_.module_) = std::move(*module_);
  module_.reset();
  session_.module_->source->keep_included(included_sources_);
  session_.module_->cached_directory.reset();
}

Model::Bundle::Transaction::Transaction(Model& owner)
    : owner_(owner), messages_(owner.bundle_->messages_), baseline_(owner.bundle_->baseline_) {
  for (const Member& member : owner.bundle_->members_)
    members_.emplace_back(member.model.session_, member.inputs);
}

Model::Bundle::Transaction::~Transaction() {
  if (std::uncaught_exceptions() <= exceptions_at_start_) return;
  Bundle& bundle = *owner_.bundle_;
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = bundle.members_[i];
    if (owner_.session_->member() == member.name) owner_.session_ = members_[i].first;
    std::tie(member.model.session_, member.inputs) = std::move(members_[i]);
  }
  bundle.messages_ = std::move(messages_);
  bundle.baseline_ = std::move(baseline_);
}

void Model::transact(const std::function<void()>& edits) {
  // It comes first, as it keeps alive the sessions that the others refer to.
  std::optional<Bundle::Transaction> of_bundle;
  std::list<Session::Transaction> transactions;
  if (bundle_) {
    of_bundle.emplace(*this);
    for (Bundle::Member& member : bundle_->members())
      transactions.emplace_back(*member.model.session_);
  } else {
    transactions.emplace_back(*session_);
  }
  edits();
  // The last chance for the caller to call it off.
  session_->listener().progress("editing", 1, 1);
}

}  // namespace shaper
