#pragma once

// The titled lists that the summary and the page both show.

#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

using Rows = std::vector<std::pair<std::string, std::string>>;

struct Section {
  /// How it gives way on a screen.
  enum class Kind : uint8_t {
    pairs,      ///< Short rows, which run together if there are too few lines.
    list,       ///< Short rows, which always do.
    sentences,  ///< Each row keeps its line, and the last ones go.
    detail,     ///< Likewise, and it gets only the lines that the others leave.
  };

  std::string title;
  Rows rows;
  Kind kind = Kind::pairs;
};

using Sections = std::vector<Section>;

/// How much a report goes into.
struct Coverage {
  std::vector<GraphId> entry_points;  ///< The subgraphs whose ports and costs it gives.
  bool is_brief = false;  ///< Rows that are alike become one, and long formulas their values.
};

/// The subgraphs that a user runs.
std::vector<GraphId> entry_points(const Module& module);

/// ` of 'decode'` in a model with several signatures, and otherwise nothing.
std::string of_signature(const Module& module, GraphId id);

Section causes_section(const Findings& findings);
/// The inputs and outputs.
Sections port_sections(const Module& module, const Coverage& coverage);
/// Totals, the most expensive operators, the tensors at the peak, and a stored memory plan.
Sections cost_sections(const Module& module, const Findings& findings, const Coverage& coverage);
/// What the metadata says of the model and of each port, and the attached files.
Sections metadata_sections(const MetadataFindings& metadata);
/// What the target refuses or runs slowly, and the kernels that firmware must register.
Sections target_sections(const Module& module, const TargetFindings& target, bool folds);
/// All but the lists of operators. Some may have no rows.
Sections overview_sections(const Module& module, const Findings& findings,
                           const Coverage& coverage);

}  // namespace shaper
