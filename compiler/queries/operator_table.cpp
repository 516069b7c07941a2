#include "circle_shaper/model.h"
#include "ir/operators/operators.h"
#include "ir/support/format.h"
#include "passes/infer/rules/custom.h"

namespace shaper {
namespace {

std::string operands_of(const OperatorInfo& about) {
  constexpr size_t most_listed = 8;
  std::vector<std::string> names;
  for (size_t slot = 0; slot < std::min(about.operands.size(), most_listed); ++slot) {
    const bool repeats = about.last_operand_repeats && slot + 1 == about.operands.size();
    const std::string_view mark = slot >= about.required_operands ? "?" : "";
    names.push_back(fmt::format("{}{}", about.operands[slot], repeats ? "..." : mark));
  }
  if (about.operands.size() > most_listed)
    names.push_back(fmt::format("and {} more", about.operands.size() - most_listed));
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string_view rule_of(const OperatorInfo& about) {
  if (about.code == OpCode::CUSTOM) return "by name, else the stored shape";
  if (about.family == Family::Own) return "its own";
  if (about.family == Family::FromFile) return "the stored shape";
  if (about.family == Family::Declared) return "the stored shape is its attribute";
  return about.family == Family::NoOperator ? "no real operator" : about.family_name;
}

std::string names_of(std::span<const CustomOperator> table) {
  return fmt::format("{}", fmt::join(table | std::views::transform(&CustomOperator::name), ", "));
}

}  // namespace

std::string operator_table() {
  std::string text =
      "# Operators\n\n"
      "`circle-shaper --list_operators` prints this page. `?` marks an operand that may be "
      "omitted,\n"
      "and `...` one that repeats. Negative codes are Circle's own. A rule with a name is shared "
      "by\n"
      "a family of operators.\n\n"
      "| Operator | Code | Operands | Results | Options | Rule |\n|---|---|---|---|---|---|\n";
  for (const OperatorInfo& about : all_operators()) {
    text +=
        fmt::format("| {} | {} | {} | {} | {} | {} |\n", about.name, static_cast<int>(about.code),
                    operands_of(about), about.results ? std::to_string(*about.results) : "any",
                    about.options == nullptr ? "" : about.options->name, rule_of(about));
  }
  return text + fmt::format(
                    "\n## Custom operators with a rule\n\nLiteRT, MediaPipe and onert: {}.\n\n"
                    "TensorFlow, with or without the prefix `Flex`: {}.\n",
                    names_of(runtime_operators()), names_of(tensorflow_operators()));
}

}  // namespace shaper
