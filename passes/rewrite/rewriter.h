#pragma once

#include "passes/edit/editor.h"
#include "passes/rewrite/duplicate_index.h"
#include "passes/rewrite/options.h"

namespace shaper::rewrite {

/// The editor, with what the rewrites of one run share.
class Rewriter : public Editor {
 public:
  Rewriter(Module& module, Inference& inference, const RewriteOptions& options)
      : Editor(module, inference, options.target), options_(options) {}

  [[nodiscard]] const RewriteOptions& options() const { return options_; }
  [[nodiscard]] DuplicateIndex& duplicates() { return duplicates_; }

 private:
  const RewriteOptions& options_;
  DuplicateIndex duplicates_;
};

}  // namespace shaper::rewrite
