#pragma once

#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// The report that docs/report.md describes.
std::string json_report(const Module& module, const Findings& findings);

/// Its field `metadata`, or `null`.
std::string json_of_metadata(const MetadataFindings& metadata);

}  // namespace shaper
