#include "passes/lower/listing.h"

#include "passes/lower/lowering.h"
#include "passes/target/speed/speeds.h"
#include "passes/target/tables/litert_lm.h"
#include "passes/target/tables/mediapipe.h"

namespace shaper {
namespace {

std::string reason_of(const SubgraphLimit& limit) { return std::string(limit.reason); }

std::string reason_of(const Limit& limit) {
  const std::string_view mark = limit.severity == Severity::wrong ? "**" : "";
  return fmt::format("{0}{1}{0}{2}", mark, limit.reason,
                     limit.is_for_older_releases ? " in older releases" : "");
}

template <class Row>
std::string reasons_of(const std::vector<Row>& limits) {
  const auto text = [](const Row& limit) { return reason_of(limit); };
  return fmt::format("{}", fmt::join(limits | std::views::transform(text), "; "));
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
      "limit. A limit in bold is one that the target gets wrong, and does not refuse.\n\n"
      "## Lowerings\n\n| Name | Effect |\n|---|---|\n";
  for (const lower::Lowering& lowering : lower::all_lowerings())
    text += fmt::format("| {} | {} |\n", lowering.name, lowering.summary);
  std::vector<const TargetTable*> tables;
  for (const KnownTarget& known : known_targets) {
    tables.push_back(&known.table());
    if (const auto* speeds = known.table().speeds) tables.push_back(&speeds->delegate);
  }
  for (const TargetTable* table : tables) {
    text += fmt::format("\n## {}\n\n{}\n", table->name, table->summary);
    if (!table->limits.empty())
      text += fmt::format("\nFor every operator, it {}.\n", reasons_of(table->limits));
    if (table->merging)
      text += fmt::format("\nFor some pairs of operators, it {}.\n",
                          table->merging->lost_result.reason);
    if (!table->subgraph_limits.empty())
      text += fmt::format("\nIt {}.\n", reasons_of(table->subgraph_limits));
    text += "\n| Operators | Types | Highest rank | It also |\n|---|---|---|---|\n";
    for (const Kernels& row : table->kernels.all()) text += line_for(row);
    if (!table->newest_types) continue;
    text += "\nOlder releases lack these types.\n\n| Operators | Types | | |\n|---|---|---|---|\n";
    for (const Kernels& row : table->newest_types->all()) text += line_for(row);
  }
  return text +
         fmt::format(
             "\n## {}\n\nLiteRT-LM 0.20.1 runs operators as litert and gpu do, and the custom "
             "operator {}. Its GPU "
             "accelerator also has kernels for the composites {}. What it asks of a model as "
             "a whole is in [Language models](language-models.md#what-is-refused).\n",
             lm::target_name, lm::own_operator, fmt::join(lm::native_composites, ", ")) +
         fmt::format(
             "\n## {}\n\nMediaPipe's Tasks run operators as litert and gpu do, and the custom "
             "operators {}. What they ask of a model as a whole is in "
             "[Metadata](metadata.md#the-target-mediapipe).\n",
             mediapipe::target_name, fmt::join(mediapipe::own_operators, ", "));
}

}  // namespace shaper
