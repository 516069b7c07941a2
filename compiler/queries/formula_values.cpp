// Putting numbers into the formulas that a Model has told.

#include "circle_shaper/info.h"
#include "ir/formula/parse.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

auto parse_at(const SizeValues& values, std::string_view text, const auto& parse) {
  try {
    return parse(text, [&](std::string_view name) {
      const auto found = values.find(std::string(name));
      if (found == values.end()) fail<BadRequest>("{} needs a value for {}", quote(text), name);
      return Dim(found->second);
    });
  } catch (const BadRequest& request) {
    throw UsageError(request.what());
  }
}

}  // namespace

int64_t Size::evaluate(const SizeValues& values) const {
  if (number) return *number;
  if (formula == "?") throw UsageError("this size is unknown, and has no formula");
  return parse_at(values, formula, parse_formula).offset();
}

bool RequirementInfo::holds(const SizeValues& values) const {
  return parse_at(values, condition, condition_holds);
}

}  // namespace shaper
