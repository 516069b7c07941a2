#include "exporters/reports/json_report.h"

#include <algorithm>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>

#include "exporters/reports/grouping.h"
#include "exporters/reports/spelling.h"
#include "exporters/reports/symbol_origin.h"
#include "exporters/written_shape.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using Json = nlohmann::ordered_json;

/// Symbols of one name, each in another subgraph.
using Namesakes = std::vector<const Symbol*>;

constexpr int report_version = 1;

/// Bytes that are no UTF-8 become U+FFFD, as JSON has no way to spell them.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json json_of(const Field& field, int64_t scalar) {
  if (field.number == Field::Number::real)
    return std::bit_cast<float>(static_cast<uint32_t>(scalar));
  if (field.number == Field::Number::boolean) return scalar != 0;
  const auto* member = field.enumeration == nullptr ? nullptr : field.enumeration->find(scalar);
  return member == nullptr ? Json(scalar) : Json(member->name);
}

/// All scalars, and those other fields that are stored.
Json json_of(Record record) {
  Json result = Json::object();
  if (!record) return result;
  for (const Field& field : record.type()->fields) {
    if (field.kind != Field::Kind::scalar && !record.has(field)) continue;
    Json& value = result[std::string(field.name)] = Json::array();
    switch (field.kind) {
      case Field::Kind::scalar:
      case Field::Kind::tag: value = json_of(field, record.scalar(field)); break;
      case Field::Kind::string: value = as_text(record.bytes(field)); break;
      case Field::Kind::table:
      case Field::Kind::choice: value = json_of(record.child(field)); break;
      case Field::Kind::strings: value = record.texts(field); break;
      case Field::Kind::tables:
        for (const Record child : record.children(field)) value.push_back(json_of(child));
        break;
      case Field::Kind::scalars:
        for (Bytes rest = record.bytes(field); !rest.empty(); rest = rest.subspan(field.size))
          value.push_back(json_of(field, field.read(rest.data())));
    }
  }
  return result;
}

/// Flatbuffers in the custom metadata are decoded where they are known. Anchors are left out.
Json json_of(const MetadataFindings& metadata) {
  if (!metadata.model) return metadata.problem.empty() ? Json() : Json{{"error", metadata.problem}};
  Json result = json_of(metadata.model);
  if (!result.contains("subgraph_metadata")) return result;
  for (Json& graph : result["subgraph_metadata"]) {
    if (!graph.contains("custom_metadata")) continue;
    for (Json& entry : graph["custom_metadata"]) {
      entry["bytes"] = entry["data"].size();
      entry.erase("data");
      if (entry["name"] == "SEGMENTER_METADATA") entry["options"] = json_of(metadata.segmenter);
      if (entry["name"] == "DETECTOR_METADATA")
        entry["options"] = json_of(metadata.detector.child("tensors_decoding_options"));
    }
  }
  return result;
}

/// Builds the text an entry a line, so that it is easy to search and to diff.
class Report {
 public:
  explicit Report(const Module& module) : module_(module) {}

  std::string run(const Findings& findings) {
    const Requirements& requirements = findings.requirements;
    text_ = fmt::format(R"({{"version": {},)", report_version);
    const std::vector<GraphCost>& costs = findings.cost.graphs;
    list("\n \"subgraphs\": [", module_.graph_ids(), "]",
         [&](GraphId id) { write(module_[id], costs.empty() ? nullptr : &costs[id.index()]); });
    if (!costs.empty()) print(",\n \"weight_bytes\": {}", findings.cost.weight_bytes);
    if (findings.memory && findings.memory->is_stored) write(*findings.memory);
    text_ += ",\n \"operator_counts\": " + dump(Json(operator_counts(module_)));
    text_ += ",\n \"input_names\": " + dump(input_names(findings));
    for (const Requirement& requirement : requirements) {
      note_symbols(requirement.condition.left);
      note_symbols(requirement.condition.right);
    }
    list(",\n \"symbols\": {", symbols_by_name(), "}", [&](const Namesakes& symbols) {
      text_ += dump(symbols[0]->name) + ": " + dump(about(symbols));
    });
    if (findings.target)
      text_ += ",\n \"target\": " + dump(about(*findings.target, findings.arena));
    if (const Json metadata = json_of(findings.metadata); !metadata.is_null())
      text_ += ",\n \"metadata\": " + dump(metadata);
    if (!findings.metadata.files.empty()) {
      list(",\n \"attached_files\": [", findings.metadata.files, "]", [&](const auto& file) {
        text_ += dump(Json{{"name", file.first}, {"bytes", file.second}});
      });
    }
    if (!findings.size_edits.empty()) {
      list(",\n \"size_edits\": [", findings.size_edits, "]", [&](const SizeEdit& edit) {
        text_ += dump(Json{{"operator", edit.where},
                           {"field", edit.what},
                           {"old", edit.before},
                           {"new", edit.after}});
      });
    }
    if (!findings.quantized.empty()) {
      list(",\n \"quantization\": [", findings.quantized, "]",
           [&](const QuantizedWeights& weights) { text_ += dump(about(weights)); });
    }
    if (!findings.questions.empty()) {
      list(",\n \"questions\": [", findings.questions, "]",
           [&](const SizeQuestion& question) { text_ += dump(about(question)); });
    }
    list(",\n \"requirements\": [", requirements, "]}\n",
         [&](const Requirement& r) { text_ += dump(about(r)); });
    return std::move(text_);
  }

 private:
  static Json about(const QuantizedWeights& weights) {
    Json entry{{"layer", weights.layer},  {"layers", weights.layers},
               {"weights", weights.name}, {"type", name_of(weights.type)},
               {"bytes", weights.bytes},  {"bytes_before", weights.bytes_before}};
    if (weights.decibels) entry["decibels"] = std::round(*weights.decibels * 10) / 10;
    if (!weights.reason.empty()) entry["reason"] = weights.reason;
    return entry;
  }

  static Json about(const SizeQuestion& question) {
    Json answers = Json::array();
    for (const auto& [name, meaning] : question.answers)
      answers.push_back({{"name", name}, {"meaning", meaning}});
    return {{"id", question.id},
            {"operator", question.where},
            {"operators", question.operators},
            {"text", question.text},
            {"answers", answers},
            {"answer", question.answer.empty() ? Json() : Json(question.answer)},
            {"assumed", question.is_assumed}};
  }

  void list(std::string_view open, const auto& items, std::string_view close,
            const auto& write_item) {
    text_ += open;
    std::string_view separator = "\n  ";
    for (const auto& item : items) {
      text_ += std::exchange(separator, ",\n  ");
      write_item(item);
    }
    text_ += close;
  }

  // What there is a line of for each tensor or operator is printed directly, for speed.

  template <class... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Arguments>(arguments)...);
  }

  void row(const auto& items, const auto& write_item) {
    text_ += '[';
    std::string_view separator;
    for (const auto& item : items) {
      text_ += std::exchange(separator, ",");
      write_item(item);
    }
    text_ += ']';
  }

  void write_name(std::string_view name) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    std::ranges::all_of(name, is_plain) ? print("\"{}\"", name) : print("{}", dump(name));
  }

  void write_indices(std::span<const ValueId> values) {
    row(values, [&](ValueId value) { value ? print("{}", value.index()) : print("null"); });
  }

  void write(Dim dim) {
    if (!dim.is_formula()) {
      dim.is_number() ? print("{}", dim.offset()) : print("null");
      return;
    }
    const auto [entry, is_new] = spelled_.try_emplace({dim.formula(), dim.offset()});
    if (is_new) {
      note_symbols(dim);
      entry->second = dump(to_string(dim));
    }
    text_ += entry->second;
  }

  /// All but the peak's value and the closing brace.
  void begin(const Cost& cost) {
    text_ += R"({"macs":)";
    write(cost.macs);
    text_ += R"(,"weight_bytes":)";
    write(cost.weight_bytes);
    text_ += R"(,"peak_bytes":)";
  }

  void write(const Graph& graph, const GraphCost* cost) {
    print(R"({{"name": {}, "inputs": )", dump(graph.name));
    write_indices(graph.inputs());
    text_ += R"(, "outputs": )";
    write_indices(graph.outputs());
    if (cost != nullptr) {
      text_ += R"(, "cost": )";
      begin(cost->total);
      for (const Dim peak : cost->peaks) note_symbols(peak);
      cost->peaks.size() == 1 ? write(cost->peaks[0]) : write_name(spell_peak(*cost));
      text_ += '}';
    }
    list(R"(, "tensors": [)", graph.value_ids(), "], ", [&](ValueId id) { write(graph[id], id); });
    list(R"("operators": [)", graph.node_ids(), "]}", [&](NodeId id) {
      write(graph[id], id, cost == nullptr ? nullptr : &cost->operators[id.index()]);
    });
  }

  void write(const Value& value, ValueId id) {
    print(R"( {{"index":{},"name":)", id.index());
    write_name(value.name);
    print(R"(,"type":"{}","shape":)", name_of(known_type(value)));
    if (const Shape shape = known_shape(value)) {
      row(*shape, [&](Dim dim) { dim.is_unknown() ? write_name(to_string(dim)) : write(dim); });
    } else {
      text_ += "null";
    }
    if (value.is_quantized()) print(R"(,"quantization":{})", dump(json_of(value.quantization())));
    text_ += '}';
  }

  void write(const Node& node, NodeId id, const Cost* cost) {
    print(R"( {{"index":{},"kind":"{}","version":{},"inputs":)", id.index(), info(node.code).name,
          node.version);
    write_indices(node.operands);
    text_ += R"(,"outputs":)";
    write_indices(node.results);
    print(R"(,"options":{})", node.options ? dump(json_of(node.options)) : "{}");
    if (node.code == OpCode::CUSTOM) print(R"(,"custom_code":{})", dump(node.custom_name));
    if (cost != nullptr) {
      text_ += R"(,"cost":)";
      begin(*cost);
      write(cost->peak_bytes);
      text_ += '}';
    }
    text_ += '}';
  }

  void write(const MemoryPlan& plan) {
    const Json strips{{"added_operators", plan.strips.added_operators},
                      {"macs_before", plan.strips.macs_before},
                      {"added_macs", plan.strips.added_macs}};
    text_ += ",\n";
    print(R"( "memory_plan": {{"bytes": {}, "lower_bound": {}, "unplanned_bytes": {}, )",
          plan.bytes, plan.lower_bound, plan.unplanned_bytes);
    print(R"("whole_arena": {}, "strips": {}, )",
          dump(plan.whole_arena ? Json(*plan.whole_arena) : Json()), dump(strips));
    list(R"("tensors": [)", plan.blocks, "]}", [&](const MemoryBlock& block) {
      print(R"({{"subgraph":{},"index":{},"offset":{},"bytes":{},"first":{},"last":{}}})",
            block.value.graph.index(), block.value.value.index(), block.offset, block.bytes,
            block.first, block.last);
    });
  }

  /// The names that a user gave to input sizes, which a later run takes from an annotation.
  [[nodiscard]] Json input_names(const Findings& findings) const {
    Json result = Json::array();
    std::map<ValueRef, size_t> positions;
    for (const GraphId id : module_.graph_ids()) {
      for (size_t i = 0; i < module_[id].inputs().size(); ++i)
        positions.try_emplace({id, module_[id].inputs()[i]}, i);
    }
    for (const auto& [input, given] : findings.size_names) {
      Json names = Json::array();
      for (const std::string& name : given) names.push_back(name.empty() ? Json() : Json(name));
      result.push_back(
          {{"subgraph", input.graph.index()}, {"input", positions[input]}, {"names", names}});
    }
    return result;
  }

  void note_symbols(Dim dim) {
    for_each_symbol(dim, [&](const Symbol& symbol) {
      const Symbol& shown = symbol.base == nullptr ? symbol : *symbol.base;
      symbols_.try_emplace(shown.site, &shown);
    });
  }

  [[nodiscard]] std::vector<Namesakes> symbols_by_name() const {
    const auto to_symbol = [](const auto& entry) -> const Symbol& { return *entry.second; };
    return group_in_order(symbols_ | std::views::transform(to_symbol),
                          [](const Symbol& symbol) { return std::string_view(symbol.name); });
  }

  [[nodiscard]] Json about(const Symbol& symbol, Range bounds) const {
    return {{"origin", describe_origin(module_, symbol)},
            {"min", bounds.min <= -max_size ? Json() : Json(bounds.min)},
            {"max", bounds.max >= max_size ? Json() : Json(bounds.max)}};
  }

  [[nodiscard]] Json about(const Namesakes& symbols) const {
    Range widest = symbols[0]->bounds();
    if (symbols.size() == 1) return about(*symbols[0], widest);
    Json each = Json::array();
    for (const Symbol* symbol : symbols) {
      const Range bounds = symbol->bounds();
      widest = {.min = std::min(widest.min, bounds.min), .max = std::max(widest.max, bounds.max)};
      each.push_back(about(*symbol, bounds));
      each.back()["subgraph"] = symbol->site.graph;
    }
    Json result = about(*symbols[0], widest);
    result["by_subgraph"] = std::move(each);
    return result;
  }

  [[nodiscard]] Json about(const TargetFindings& target,
                           const std::optional<ArenaSizes>& arena) const {
    Json obstacles = Json::array();
    for (const auto& [node, reason, advice, falls_back] : target.obstacles) {
      const Json name = node.node ? Json(label(module_[node.graph], node.node)) : Json();
      obstacles.push_back({{"operator", name},
                           {"subgraph", node.graph.index()},
                           {"reason", reason},
                           {"advice", advice},
                           {"falls_back", falls_back}});
    }
    Json result = {{"name", target.name},
                   {"operators", target.operators},
                   {"partitions", target.is_delegate ? Json(target.partitions) : Json()},
                   {"obstacles", obstacles}};
    if (target.speed) {
      const auto if_static = [&](double time) {
        return target.speed->is_static ? Json(time) : Json();
      };
      result["estimated_microseconds"] = if_static(target.speed->microseconds);
      Json& left = result["on_reference_kernels"] = Json::array();
      for (const auto& [node, reason, microseconds] : target.speed->undelegated) {
        left.push_back({{"operator", label(module_[node.graph], node.node)},
                        {"subgraph", node.graph.index()},
                        {"reason", reason},
                        {"estimated_microseconds", if_static(microseconds)}});
      }
    }
    if (!arena) return result;
    result["arena_bytes"] = nullptr;
    if (const auto& bytes = arena->bytes) {
      result["arena_bytes"] = {
          {"host64", bytes->host64}, {"arm32", bytes->arm32}, {"cmsis_nn", bytes->cmsis_nn}};
      result["arena_bytes_cmsis_nn_any"] = bytes->cmsis_nn_any;
    } else {
      result["arena_unknown"] = arena->why_unknown;
    }
    return result;
  }

  [[nodiscard]] Json about(const Requirement& requirement) const {
    const auto [graph, node] = requirement.node;
    Json result = {{"condition", to_string(requirement.condition)},
                   {"operator", node ? label(module_[graph], node) : "assumed"},
                   {"subgraph", graph ? Json(graph.index()) : Json()}};
    if (const GraphId scope = scope_of(requirement.condition); !node && scope.index() != 0)
      result["assumed_for"] = scope.index();
    return result;
  }

  const Module& module_;
  std::string text_;
  std::map<Site, const Symbol*> symbols_;
  std::map<std::pair<const Formula*, int64_t>, std::string> spelled_;
};

}  // namespace

std::string json_of_metadata(const MetadataFindings& metadata) { return dump(json_of(metadata)); }

std::string json_report(const Module& module, const Findings& findings) {
  return Report(module).run(findings);
}

}  // namespace shaper
