#pragma once

#include "compiler/cli/console.h"
#include "compiler/cli/request.h"

namespace shaper::cli {

/// Does all that is asked to one model, and reports what goes wrong.
Status run_job(const Request& request, const Job& job, Console& console);

}  // namespace shaper::cli
