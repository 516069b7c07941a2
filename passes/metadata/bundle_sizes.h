#pragma once

// The sizes that a bundle's metadata repeats from its models.

#include "ir/support/diagnostics.h"
#include "passes/metadata/bundle_messages.h"

namespace shaper {

/// An input of a signature, as it was read and as it is written. A dynamic size is -1.
struct InputHistory {
  std::string name;
  std::vector<int64_t> before;
  std::vector<int64_t> after;
};

/// Gives the messages of a bundle the new sizes of its models' `inputs`.
void follow_sizes(BundleMessages& messages, const std::vector<InputHistory>& inputs,
                  const Listener& listener);

}  // namespace shaper
