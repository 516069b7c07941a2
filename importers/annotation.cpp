#include "importers/annotation.h"

#include <nlohmann/json.hpp>

namespace shaper {
namespace {

using Json = nlohmann::json;

void name_sizes(Module& module, const Json& entry) {
  const auto subgraph = entry.at("subgraph").get<size_t>();
  const ValueRef input{GraphId(subgraph),
                       module.graphs.at(subgraph).inputs().at(entry.at("input").get<size_t>())};
  const StoredShape& stored = module[input].stored;
  const Json& names = entry.at("names");
  if (!stored.ranked || names.size() != stored.sizes.size()) return;
  SizeNames kept(names.size());
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    const std::string name = names.at(axis).is_null() ? "" : names.at(axis).get<std::string>();
    if (stored.is_dynamic(axis) && is_symbol_name(name)) kept[axis] = name;
  }
  module[input.graph].size_names.try_emplace(input.value, std::move(kept));
}

}  // namespace

void read_annotation(Module& module, const Listener& listener) {
  const Metadata* annotation = module.find_metadata(annotation_name);
  if (annotation == nullptr) return;
  // The entries are taken out as they come, as the parser searches a list after each object in it.
  std::vector<Json> entries;
  const auto wanted = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) return parsed == "input_names";
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    entries.push_back(parsed);
    return false;
  };
  try {
    const Json report = Json::parse(as_text(module.data(annotation->buffer)), wanted);
    std::ranges::copy(report.at("input_names"), std::back_inserter(entries));
    for (const Json& entry : entries) name_sizes(module, entry);
  } catch (const std::exception&) {
    listener.warn(
        fmt::format("the metadata {} is damaged, so its names for dimensions are not used",
                    quote(annotation_name)));
  }
}

}  // namespace shaper
