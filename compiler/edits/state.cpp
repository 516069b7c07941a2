// Turning a Model's state into inputs and outputs.

#include "passes/interface/state.h"

#include "compiler/transaction.h"
#include "passes/edit/recurrent/steps.h"

namespace shaper {

std::vector<std::string> Model::expose_state() {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] {
    std::vector<std::string> lines;
    session_->settle_sizes();
    session_->restructure(recurrent::reserve_loops);
    session_->has_unjudged_changes = true;
    session_->apply_patches(session_->module().format, [&](Editor& editor) {
      lines = shaper::expose_state(editor, session_->listener());
    });
    if (lines.empty()) session_->listener().warn("the model keeps no state between calls");
    return lines;
  });
}

}  // namespace shaper
