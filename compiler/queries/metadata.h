#pragma once

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

MetadataFindings metadata_findings(const Module& module);

}  // namespace shaper
