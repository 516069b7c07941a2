#pragma once

// Keeps a model's metadata and attached files true when its tensors get other sizes.

#include <map>
#include <string>

#include "ir/findings/findings.h"
#include "passes/metadata/anchors.h"
#include "passes/metadata/description.h"

namespace shaper {

/// The sizes that they repeat, or depend on.
struct DescribedSizes {
  enum class Of : uint8_t { stored_shapes, facts };

  Dims first_input;  ///< Dynamic sizes are unknown.
  /// Of a detector, with the stored numbers for dynamic sizes.
  AnchorGrids grids;
  bool has_dynamic_grids = false;
  /// For each file with a line for each class, how many its output has.
  std::map<std::string, std::optional<int64_t>> classes;
  /// Of each input and output that is an image of static size.
  std::map<std::pair<Side, size_t>, PlaneSize> images;

  /// Whether a model has anything that could depend on them.
  static bool matter_to(const Module& module) {
    return module.find_metadata(description_name) != nullptr || !module.trailer.bytes.empty();
  }
};

/// Refuses another number of classes where this file has a line for each of the old.
void require_same_classes(const Module& module, std::string_view file, std::optional<int64_t> old,
                          std::optional<int64_t> now);

/// Refuses sizes that the metadata cannot follow.
std::vector<SizeEdit> follow_described_sizes(Module& module, const DescribedSizes& old,
                                             const DescribedSizes& now);

}  // namespace shaper
