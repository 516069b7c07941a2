#include "exporters/reports/dot_report.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/tensor/constants.h"

namespace shaper {
namespace {

constexpr size_t longest_name = 40;
constexpr std::string_view dynamic_colour = "#b45f06";
constexpr std::string_view dynamic_fill = "#fde9d0";
constexpr std::string_view cause_fill = "#f4a9a8";
constexpr std::string_view static_fill = "#f2f2f2";

/// A DOT string of text that is safe to show already.
std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '\n' ? "\\n" : std::string(1, c);
    if (c == '&') result += "amp;";
  }
  return result + '"';
}

std::string shortened(std::string_view name) {
  if (name.size() <= longest_name) return escaped(name);
  size_t start = name.size() - longest_name;
  while (start < name.size() && (static_cast<uint8_t>(name[start]) & 0xc0U) == 0x80) ++start;
  return "..." + escaped(name.substr(start));
}

class Drawing {
 public:
  Drawing(const Module& module, const Findings& findings) : module_(module) {
    for (const Cause& cause : findings.causes) {
      causes_[source_of(cause.value)] +=
          fmt::format("\n{}makes {} dynamic", cause.symbol.empty() ? "" : cause.symbol + " ",
                      counted(cause.tensors, "tensor"));
    }
  }

  std::string run() {
    text_ =
        "digraph model {\n  graph [fontname=Helvetica];\n"
        "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=10];\n";
    for (const GraphId id : module_.graph_ids()) draw(id);
    return text_ + "}\n";
  }

 private:
  [[nodiscard]] std::string source_of(ValueRef ref) const {
    const NodeId producer = ref.value ? module_[ref].producer : NodeId{};
    return producer ? fmt::format("g{}n{}", ref.graph.index(), producer.index())
                    : fmt::format("g{}t{}", ref.graph.index(), ref.value.index());
  }

  void box(const std::string& id, const std::string& text, bool is_dynamic,
           std::string_view shape = "box") {
    const auto cause = causes_.find(id);
    const bool is_cause = cause != causes_.end();
    const std::string_view fill = is_dynamic ? dynamic_fill : static_fill;
    text_ += fmt::format("    {} [label={}, shape={}, fillcolor=\"{}\"];\n", id,
                         literal(is_cause ? text + cause->second : text), shape,
                         is_cause ? cause_fill : fill);
  }

  void edge(ValueRef ref, const std::string& to) {
    const Value& value = module_[ref];
    if (is_constant(module_, value)) return;
    const std::string style =
        is_static(value.fact.shape)
            ? ""
            : fmt::format(R"(, color="{0}", fontcolor="{0}")", dynamic_colour);
    text_ += fmt::format("    {} -> {} [label={}{}];\n", source_of(ref), to,
                         literal(" " + to_string(value.fact)), style);
  }

  void draw(GraphId id) {
    const Graph& graph = module_[id];
    const auto is_dynamic = [&](ValueId value) {
      return value && !is_static(graph[value].fact.shape);
    };
    const auto name_of = [&](ValueId value) {
      const std::string_view name = module_.directory().port_name({id, value});
      return name.empty() ? describe(graph, value) : shortened(name);
    };
    text_ += fmt::format("  subgraph {}{} {{\n    label={};\n",
                         module_.graphs.size() > 1 ? "cluster_" : "g", id.index(),
                         literal(fmt::format("subgraph {} {}", id.index(), shortened(graph.name))));
    for (const ValueId value : graph.value_ids()) {
      const Value& given = graph[value];
      const bool is_shown = given.is_input || (!given.producer && !given.uses.empty() &&
                                               !is_constant(module_, given));
      if (is_shown) box(source_of({id, value}), name_of(value), is_dynamic(value), "ellipse");
    }
    for (const NodeId node : graph.schedule()) {
      const std::string self = fmt::format("g{}n{}", id.index(), node.index());
      std::string text = label(graph, node);
      for (const GraphId callee : graph[node].callees())
        text += fmt::format("\ncalls subgraph {}", callee.index());
      box(self, text, std::ranges::any_of(graph[node].results, is_dynamic));
      for (const ValueId operand : graph[node].operands) {
        if (operand) edge({id, operand}, self);
      }
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      const std::string self = fmt::format("g{}out{}", id.index(), i);
      box(self, name_of(graph.outputs()[i]), is_dynamic(graph.outputs()[i]), "ellipse");
      edge({id, graph.outputs()[i]}, self);
    }
    text_ += "  }\n";
  }

  const Module& module_;
  std::map<std::string, std::string> causes_;
  std::string text_;
};

}  // namespace

std::string dot_report(const Module& module, const Findings& findings) {
  return Drawing(module, findings).run();
}

}  // namespace shaper
