#include "exporters/text/graph_printer.h"

#include <algorithm>
#include <cmath>

#include "exporters/text/fields.h"
#include "exporters/written_shape.h"
#include "ir/operators/default_options.h"
#include "ir/support/diagnostics.h"
#include "ir/tensor/constants.h"

namespace shaper::text {
namespace {

constexpr size_t most_elements_in_place = 32;

std::vector<std::string> attributes_of(const Value& value) {
  return spell_fields(value.extras,
                      {"shape", "type", "buffer", "name", "shape_signature", "has_rank"});
}

std::string spell_element(TensorType type, const Element& element) {
  if (type == TensorType::FLOAT32) return fmt::format("{}", static_cast<float>(element.scale));
  if (type == TensorType::BOOL) return element.dim == 0 ? "false" : "true";
  return to_string(element.dim);
}

}  // namespace

GraphPrinter::GraphPrinter(const Module& module, GraphId id, Placeholders placeholders,
                           std::set<BufferId>& labelled_buffers)
    : module_(module),
      graph_(module[id]),
      placeholders_(placeholders),
      labelled_buffers_(labelled_buffers),
      labels_(graph_.values().size()) {
  for (const Value& value : graph_.values()) ++name_counts_[value.name];
  for (const Signature* signature : module.directory().signatures(id)) {
    for (const auto& port : signature->inputs) ports_.insert(port.value);
    for (const auto& port : signature->outputs) ports_.insert(port.value);
  }
}

std::string GraphPrinter::label(ValueId id) {
  const std::string_view name = graph_[id].name;
  Label& kind = labels_[id.index()];
  if (kind == Label::undecided) {
    const bool by_name =
        is_plain_word(name) && name_counts_[name] == 1 && id.index() >= least_unnumbered_;
    kind = by_name ? Label::named : Label::numbered;
    if (by_name) least_unnumbered_ = id.index() + 1;
  }
  return kind == Label::named ? fmt::format("%{}", name) : fmt::format("%{}", id.index());
}

std::string GraphPrinter::reference(ValueId id) {
  if (!id) return "_";
  Label& kind = labels_[id.index()];
  if (kind == Label::undecided) kind = Label::numbered;
  if (kind != Label::inlined) return label(id);
  least_unnumbered_ = id.index() + 1;
  return literal(graph_[id]);
}

std::string GraphPrinter::buffer_label(BufferId buffer) {
  labelled_buffers_.insert(buffer);
  return fmt::format("@{}", buffer.index());
}

bool GraphPrinter::has_literal(const Value& value) const {
  return is_constant(module_, value) && module_.data(value.buffer).data() != nullptr &&
         value.buffer.index() != 0 && is_static(value.stored.shape());
}

std::string GraphPrinter::literal(const Value& value) {
  const TensorType type = value.stored_type;
  const std::string_view name = short_name_of(type);
  const std::string shape = to_string(value.stored.shape());
  const Buffer& buffer = module_.buffers[value.buffer.index()];
  const Contents contents = read_constant(module_, value, most_elements_in_place);
  const auto is_nan = [](const Element& element) { return std::isnan(element.scale); };
  if (buffer.out_of_line || !contents ||
      contents->size() * byte_width(type) != buffer.data.size() ||
      std::ranges::any_of(*contents, is_nan)) {
    const bool in_place = !buffer.out_of_line && buffer.data.size() <= most_elements_in_place;
    return fmt::format("{}{}{{{}}}", name, shape,
                       in_place ? spell_hex(buffer.data) : buffer_label(value.buffer));
  }
  std::vector<std::string> elements;
  for (const Element& element : *contents) elements.push_back(spell_element(type, element));
  const std::string list = fmt::format("{}", fmt::join(elements, ","));
  if (value.stored.sizes.empty()) return fmt::format("{}({})", name, list);
  if (value.stored.sizes.size() == 1) return fmt::format("{}[{}]", name, list);
  return fmt::format("{}{}{{{}}}", name, shape, list);
}

std::string GraphPrinter::definition(ValueId id) {
  if (!id) return "_";
  const Value& value = graph_[id];
  std::string text = label(id);
  if (labels_[id.index()] == Label::numbered && value.name.data() != nullptr)
    text += " " + quote(value.name, '"');
  std::vector<std::string> attributes = attributes_of(value);
  if (!has_literal(value)) {
    const Shape shape = known_shape(value);
    text += fmt::format(": {}{}", short_name_of(known_type(value)), to_string(shape));
    if (const auto fields = written_shape(graph_, value, placeholders_);
        fields && fields->sizes != ShapeFields(*shape, {}).sizes) {
      attributes.push_back(fmt::format("shape=[{}]", fmt::join(fields->sizes, ",")));
    }
    if (value.buffer.index() != 0 && module_.data(value.buffer).data() != nullptr) {
      const Bytes data = module_.data(value.buffer);
      if (!data.empty() || element_count(shape) == 0)
        attributes.push_back("buffer=" + buffer_label(value.buffer));
    }
  }
  return attributes.empty() ? text : text + " " + in_braces(attributes);
}

bool GraphPrinter::needs_declaration(ValueId id) const {
  return id && labels_[id.index()] == Label::undecided && !graph_[id].producer;
}

bool GraphPrinter::can_inline(ValueId id) const {
  const Value& value = graph_[id];
  return has_literal(value) && value.name.data() == nullptr && value.uses.size() == 1 &&
         !value.is_output() && !ports_.contains(id) && attributes_of(value).empty();
}

std::string GraphPrinter::declaration(ValueId id) {
  if (!needs_declaration(id)) return {};
  const std::string text = "  " + definition(id);
  return (has_literal(graph_[id]) ? text + " = " + literal(graph_[id]) : text) + "\n";
}

std::string GraphPrinter::options(const Node& node) {
  std::string text;
  const bool own_options = node.options && node.options.type() == info(node.code).options;
  const auto fields = spell_fields(node.options);
  if (own_options && !(fields.empty() && takes_default_options(node.code)))
    text = " " + in_braces(fields);

  const std::string_view field = node.options ? options_field(*node.options.type()).name : "";
  auto extras = spell_fields(
      node.extras, {"opcode_index", "inputs", "outputs", "custom_options", "intermediates",
                    "large_custom_options_offset", "large_custom_options_size", field});
  if (node.options && !own_options) {
    extras.push_back(fmt::format("{}={}{}", field, node.options.type()->name,
                                 in_braces(spell_fields(node.options))));
  }
  if (!node.options && takes_default_options(node.code)) extras.emplace_back("options=none");
  if (node.version != info(node.code).first_version())
    extras.push_back(fmt::format("version={}", node.version));
  if (!node.custom_options.empty())
    extras.push_back("custom_options=" + spell_bytes(node.custom_options));
  if (!node.intermediates.empty()) {
    std::vector<std::string> labels;
    for (const ValueId id : node.intermediates) labels.push_back(reference(id));
    extras.push_back(fmt::format("intermediates=[{}]", fmt::join(labels, ",")));
  }
  return extras.empty() ? text : text + " with " + in_braces(extras);
}

std::string GraphPrinter::statement(const Node& node) {
  std::string text;
  for (const ValueId id : node.intermediates) text += declaration(id);
  for (const ValueId id : node.operands) {
    if (id && !can_inline(id)) text += declaration(id);
  }
  std::vector<std::string> results;
  for (const ValueId id : node.results) results.push_back(definition(id));

  std::vector<std::string> operands;
  for (const ValueId id : node.operands) {
    // What is left to declare has no name, so declaring it now cannot disturb the order.
    if (needs_declaration(id) && id.index() >= least_unnumbered_)
      labels_[id.index()] = Label::inlined;
    text += declaration(id);
    operands.push_back(reference(id));
  }
  const std::string custom = node.custom_name.empty() ? "" : " " + quote(node.custom_name, '"');
  return fmt::format("{}  {}{}{}{}({}){}\n", text, fmt::join(results, ", "),
                     results.empty() ? "" : " = ", info(node.code).name, custom,
                     fmt::join(operands, ", "), options(node));
}

void GraphPrinter::print(const std::function<void(std::string_view)>& write,
                         const Listener& listener) {
  std::vector<std::string> ports;
  for (const ValueId id : graph_.inputs()) {
    ports.push_back(labels_[id.index()] == Label::undecided ? definition(id) : label(id));
  }
  const auto extras =
      spell_fields(graph_.extras, {"tensors", "inputs", "outputs", "operators", "name"});
  write(fmt::format("graph{}({}){} {{\n",
                    graph_.name.data() == nullptr ? "" : " " + spell_name(graph_.name),
                    fmt::join(ports, ", "), extras.empty() ? "" : " with " + in_braces(extras)));
  for (const NodeId node : graph_.node_ids()) {
    listener.advance("printing", node.index(), graph_.nodes().size());
    if (!graph_[node].erased) write(statement(graph_[node]));
  }
  for (const ValueId id : graph_.value_ids()) write(declaration(id));
  ports.clear();
  for (const ValueId id : graph_.outputs()) ports.push_back(label(id));
  write(ports.empty() ? "}\n" : fmt::format("  return {}\n}}\n", fmt::join(ports, ", ")));
}

}  // namespace shaper::text
