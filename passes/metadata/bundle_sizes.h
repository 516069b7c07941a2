#pragma once

// The sizes that a bundle's metadata repeats from its models.

#include <optional>

#include "ir/bundle.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// An input of a signature, as it was read and as it is written. A dynamic size is -1.
struct InputHistory {
  std::string name;
  std::vector<int64_t> before;
  std::vector<int64_t> after;
};

/// The message of a section of metadata with the new sizes, or nothing if it stays as it is.
/// `bundle` holds the section, and `inputs` are those of its models.
std::optional<std::string> with_new_sizes(const BundleLayout& bundle, const BundleSection& section,
                                          const std::vector<InputHistory>& inputs,
                                          const Listener& listener);

}  // namespace shaper
