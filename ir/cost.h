#pragma once

namespace shaper {

struct ModelCost {};

}  // namespace shaper
