#include "exporters/reports/json_report.h"

#include <bit>
#include <map>
#include <nlohmann/json.hpp>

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

/// Builds the text an entry a line, so that it is easy to search and to diff.
class Report {
 public:
  explicit Report(const Module& module) : module_(module) {}

  std::string run(const Findings& findings) {
    const Requirements& requirements = findings.requirements;
    text_ = fmt::format(R"({{"version": {},)", report_version);
    list("\n \"subgraphs\": [", module_.graphs, "]", [&](const Graph& graph) {
      text_ += fmt::format(R"({{"name": {}, "inputs": {}, "outputs": {}, )", dump(graph.name),
                           dump(indices(graph.inputs())), dump(indices(graph.outputs())));
      list(R"("tensors": [)", graph.value_ids(), "], ",
           [&](ValueId id) { text_ += " " + dump(tensor(graph[id], id)); });
      list(R"("operators": [)", graph.node_ids(), "]}",
           [&](NodeId id) { text_ += " " + dump(about(graph[id], id)); });
    });
    text_ += ",\n \"operator_counts\": " + dump(Json(operator_counts(module_)));
    text_ += ",\n \"input_names\": " + dump(input_names(findings));
    for (const Requirement& requirement : requirements) {
      note_symbols(requirement.condition.left);
      note_symbols(requirement.condition.right);
    }
    list(",\n \"symbols\": {", symbols_by_name(), "}", [&](const Namesakes& symbols) {
      text_ += dump(symbols[0]->name) + ": " + dump(about(symbols));
    });
    if (findings.target) text_ += ",\n \"target\": " + dump(about(*findings.target));
    if (!findings.size_edits.empty()) {
      list(",\n \"size_edits\": [", findings.size_edits, "]", [&](const SizeEdit& edit) {
        text_ += dump(Json{{"operator", edit.where},
                           {"field", edit.what},
                           {"old", edit.before},
                           {"new", edit.after}});
      });
    }
    list(",\n \"requirements\": [", requirements, "]}\n",
         [&](const Requirement& r) { text_ += dump(about(r)); });
    return std::move(text_);
  }

 private:
  void list(std::string_view open, const auto& items, std::string_view close, const auto& write) {
    text_ += open;
    std::string_view separator = "\n  ";
    for (const auto& item : items) {
      text_ += std::exchange(separator, ",\n  ");
      write(item);
    }
    text_ += close;
  }

  static Json indices(std::span<const ValueId> values) {
    Json result = Json::array();
    for (const ValueId value : values) result.push_back(value ? Json(value.index()) : Json());
    return result;
  }

  static Json about(const Node& node, NodeId id) {
    Json result{{"index", id.index()},
                {"kind", info(node.code).name},
                {"version", node.version},
                {"inputs", indices(node.operands)},
                {"outputs", indices(node.results)},
                {"options", json_of(node.options)}};
    if (node.code == OpCode::CUSTOM) result["custom_code"] = node.custom_name;
    return result;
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

  Json tensor(const Value& value, ValueId id) {
    Json dims;
    if (const Shape shape = known_shape(value)) {
      dims = Json::array();
      for (const Dim dim : *shape) {
        note_symbols(dim);
        dims.push_back(dim.is_number() ? Json(dim.offset()) : Json(to_string(dim)));
      }
    }
    Json result{{"index", id.index()},
                {"name", value.name},
                {"type", name_of(written_type(value))},
                {"shape", dims}};
    if (value.is_quantized()) result["quantization"] = json_of(value.quantization());
    return result;
  }

  [[nodiscard]] std::vector<Namesakes> symbols_by_name() const {
    std::vector<Namesakes> groups;
    std::map<std::string_view, size_t> places;
    for (const Symbol* symbol : symbols_ | std::views::values) {
      const auto [place, is_new] = places.try_emplace(symbol->name, groups.size());
      if (is_new) groups.emplace_back();
      groups[place->second].push_back(symbol);
    }
    return groups;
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

  [[nodiscard]] Json about(const TargetFindings& target) const {
    Json obstacles = Json::array();
    for (const auto& [node, reason, advice, falls_back] : target.obstacles) {
      const Json name = node.node ? Json(label(module_[node.graph], node.node)) : Json();
      obstacles.push_back({{"operator", name},
                           {"subgraph", node.graph.index()},
                           {"reason", reason},
                           {"advice", advice},
                           {"falls_back", falls_back}});
    }
    return {{"name", target.name},
            {"operators", target.operators},
            {"partitions", target.is_delegate ? Json(target.partitions) : Json()},
            {"obstacles", obstacles}};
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
};

}  // namespace

std::string json_report(const Module& module, const Findings& findings) {
  return Report(module).run(findings);
}

}  // namespace shaper
