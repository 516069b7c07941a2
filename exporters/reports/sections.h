#pragma once

// The titled lists that the summary and the page both show.

#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

using Rows = std::vector<std::pair<std::string, std::string>>;

struct Section {
  std::string title;
  Rows rows;
  size_t limit = SIZE_MAX;  ///< The most rows that the summary shows.
};

using Sections = std::vector<Section>;

/// Whether a user runs this subgraph.
inline bool is_entry_point(const Module& module, GraphId id) {
  return id.index() == 0 || !module.directory().signatures(id).empty();
}

/// ` of 'decode'` in a model with several signatures, and otherwise nothing.
std::string of_signature(const Module& module, GraphId id);

Section causes_section(const Findings& findings);
/// Totals, the dearest operators, the tensors at the peak, and a stored memory plan.
Sections cost_sections(const Module& module, const Findings& findings);
/// What the metadata says of the model and of each port, and the attached files.
Sections metadata_sections(const MetadataFindings& metadata);
/// All but the lists of operators. Some may have no rows.
Sections overview_sections(const Module& module, const Findings& findings);

}  // namespace shaper
