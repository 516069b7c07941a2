#include "passes/lower/listing.h"

#include "passes/lower/lowering.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

template <class Row>
std::string reasons_of(const std::vector<Row>& limits) {
  return fmt::format("{}", fmt::join(limits | std::views::transform(&Row::reason), "; "));
}

std::string line_for(const Kernels& row) {
  std::vector<std::string_view> names = row.custom_names;
  for (const OpCode code : row.codes) {
    if (code != OpCode::CUSTOM || row.custom_names.empty()) names.push_back(info(code).name);
  }
  std::vector<std::string_view> types;
  for (const TensorType type : row.types) types.push_back(short_name_of(type));
  return fmt::format("| {} | {} | {} | {} |\n", fmt::join(names, ", "), fmt::join(types, ", "),
                     row.rank == max_rank ? "" : std::to_string(row.rank), reasons_of(row.limits));
}

}  // namespace

std::string list_targets() {
  std::string text =
      "# Target tables\n\n`circle-shaper --list_targets` prints this page. An empty cell sets no "
      "limit.\n\n"
      "## Lowerings\n\n| Name | Effect |\n|---|---|\n";
  for (const lower::Lowering& lowering : lower::all_lowerings())
    text += fmt::format("| {} | {} |\n", lowering.name, lowering.summary);
  for (const KnownTarget& known : known_targets) {
    const TargetTable* table = &known.table();
    text += fmt::format("\n## {}\n\n{}\n", table->name, table->summary);
    if (!table->limits.empty())
      text += fmt::format("\nFor every operator, it {}.\n", reasons_of(table->limits));
    if (!table->subgraph_limits.empty())
      text += fmt::format("\nIt {}.\n", reasons_of(table->subgraph_limits));
    text += "\n| Operators | Types | Highest rank | It also |\n|---|---|---|---|\n";
    for (const Kernels& row : table->kernels.all()) text += line_for(row);
  }
  return text;
}

}  // namespace shaper
