#pragma once

#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// What the page shows of one model. The findings must hold its cost.
std::string html_data(std::string_view name, const Module& module, const Findings& findings);

/// One page that needs no other file, from the `html_data` of each model.
std::string html_report(const std::vector<std::string>& models);

}  // namespace shaper
