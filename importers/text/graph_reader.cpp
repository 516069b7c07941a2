#include "importers/text/graph_reader.h"

#include <algorithm>
#include <charconv>

#include "ir/operators/default_options.h"

namespace shaper::text {
namespace {

using Kind = Token::Kind;

std::optional<size_t> number_of(const Token& label) {
  size_t number = 0;
  const char* end = label.text.data() + label.text.size();
  const auto [stop, error] = std::from_chars(label.text.data() + 1, end, number);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace

void refuse_modelled(Tokens& tokens, const Token& name,
                     std::initializer_list<std::string_view> modelled) {
  if (std::ranges::count(modelled, name.text) == 0) return;
  tokens.error(name, quote(name.text) + " has a syntax of its own, and is not an attribute");
}

Labels GraphReader::read() {
  if (tokens_.at(Kind::string)) {
    graph_.name = module_.storage.keep(std::string_view(tokens_.bytes()));
  } else if (tokens_.at(Kind::word)) {
    graph_.name = tokens_.take().text;
  }
  pin_numbered_labels();

  std::vector<ValueId> ports;
  tokens_.expect("(");
  tokens_.list(")", [&] {
    const bool repeated =
        labels_.contains(tokens_.peek().text) && defined_.contains(labels_[tokens_.peek().text]);
    ports.push_back(repeated && !tokens_.rest()[1].is(":") ? operand() : definition(true));
  });
  graph_.set_inputs(std::exchange(ports, {}));
  if (tokens_.accept("with")) {
    graph_.extras = fields_.record(tables_of(module_.format).subgraph, [&](const Token& name) {
      refuse_modelled(
          tokens_, name,
          {"tensors", "inputs", "outputs", "operators", "name", "deprecated_data_format"});
      return false;
    });
  }
  tokens_.expect("{");
  while (!tokens_.accept("return") && !tokens_.peek().is("}")) {
    tokens_.tell_progress();
    statement();
  }
  tokens_.list("}", [&] {
    if (tokens_.peek().is("_")) tokens_.expected("a tensor");
    ports.push_back(operand());
  });
  graph_.set_outputs(std::move(ports));

  for (const auto& [value, token] : first_mentions_) {
    if (!defined_.contains(value))
      tokens_.error(*token, fmt::format("{} is not defined", token->text));
  }
  return std::move(labels_);
}

// `%7` is tensor 7, and other tensors take the free indices as they come. Numbers that would leave
// gaps are mere labels.
void GraphReader::pin_numbered_labels() {
  std::set<std::string_view> labels;
  std::map<size_t, std::string_view> numbered;
  size_t literals = 0;
  std::string_view previous;
  for (const Token& token : tokens_.rest()) {
    if (token.is("graph") || token.is("signature")) break;
    if (token.kind == Kind::label) {
      labels.insert(token.text);
      if (const auto number = number_of(token)) numbered.try_emplace(*number, token.text);
    } else if ((previous == "(" || previous == "," || previous == "return") &&
               type_with_short_name(token.text)) {
      ++literals;
    }
    previous = token.text;
  }
  if (numbered.empty() || numbered.rbegin()->first >= labels.size() + literals) return;
  while (graph_.values().size() <= numbered.rbegin()->first) graph_.add_value({});
  for (const auto& [number, label] : numbered) {
    labels_[label] = ValueId(number);
    pinned_.emplace(number);
  }
}

ValueId GraphReader::next_value() {
  while (pinned_.contains(ValueId(next_index_))) ++next_index_;
  if (next_index_ == graph_.values().size()) graph_.add_value({});
  return ValueId(next_index_++);
}

ValueId GraphReader::mention(const Token& label) {
  ValueId& id = labels_[label.text];
  if (!id) id = next_value();
  first_mentions_.try_emplace(id, &label);
  return id;
}

ValueId GraphReader::definition(bool is_input) {
  const Token& label = tokens_.take(Kind::label, "a tensor, such as %x");
  const ValueId id = mention(label);
  if (!defined_.insert(id).second)
    tokens_.error(label, fmt::format("{} is defined twice", label.text));
  Value& value = graph_[id];
  if (tokens_.at(Kind::string)) {
    value.name = module_.storage.keep(std::string_view(tokens_.bytes()));
  } else if (!number_of(label)) {
    value.name = label.text.substr(1);
  }
  value.has_stored_type = tokens_.accept(":");
  if (value.has_stored_type) {
    value.stored_type = literals_.type();
    if (tokens_.accept("[")) shape(id, is_input);
  }
  if (tokens_.peek().is("{")) attributes(id);
  return id;
}

// A size that is no number is dynamic. On an input, a lone name also names its symbol.
void GraphReader::shape(ValueId id, bool is_input) {
  if (tokens_.accept("*")) return tokens_.expect("]");
  Dims dims;
  SizeNames names;
  tokens_.list("]", [&] {
    const auto ends = [](const Token& token) { return token.is(",") || token.is("]"); };
    if (ends(tokens_.peek()) || tokens_.at(Kind::end)) tokens_.expected("a size");
    std::string& name = names.emplace_back();
    Dim& size = dims.emplace_back(Dim::unknown());
    const bool alone = ends(tokens_.rest()[1]);
    if (alone && tokens_.at(Kind::number) && !tokens_.peek().is("-1"))
      size = tokens_.integer(0, max_size);
    if (alone && tokens_.at(Kind::word) && is_input) {
      if (!is_symbol_name(tokens_.peek().text))
        tokens_.expected("a Python identifier for a dimension");
      name = tokens_.peek().text;
    }
    for (int depth = 0; depth > 0 || !ends(tokens_.peek());) {
      const Token& token = tokens_.peek();
      const bool in_formula =
          token.kind == Kind::word || token.kind == Kind::number ||
          (token.kind == Kind::mark && (token.text.find_first_of("+-*/(),?") == 0));
      if (!in_formula) tokens_.expected("',' or ']'");
      if (token.kind != Kind::mark && tokens_.rest()[1].kind != Kind::mark &&
          !tokens_.rest()[1].text.starts_with('-')) {
        tokens_.take();
        tokens_.expected("',' or ']'");
      }
      depth += static_cast<int>(token.is("(")) - static_cast<int>(token.is(")"));
      tokens_.take();
    }
  });
  graph_[id].stored = module_.store(dims);
  if (!std::ranges::all_of(names, &std::string::empty)) graph_.size_names[id] = std::move(names);
}

void GraphReader::attributes(ValueId id) {
  Value& value = graph_[id];
  const Record extras = fields_.record(tables_of(module_.format).tensor, [&](const Token& name) {
    refuse_modelled(tokens_, name, {"type", "name", "shape_signature", "has_rank"});
    if (name.is("buffer")) value.buffer = literals_.data();
    if (name.is("shape")) {
      std::vector<int32_t> sizes;
      tokens_.expect("[");
      tokens_.list("]",
                   [&] { sizes.push_back(static_cast<int32_t>(tokens_.integer(0, max_size))); });
      if (sizes.size() != value.stored.sizes.size())
        tokens_.error(name, "this has another rank than the type");
      value.stored = module_.store(value.stored.shape(), {.sizes = sizes});
    }
    return name.is("buffer") || name.is("shape");
  });
  graph_.set_extras(id, extras);
}

ValueId GraphReader::operand() {
  if (tokens_.accept("_")) return {};
  if (!literals_.at_literal())
    return mention(tokens_.take(Kind::label, "a tensor, a constant or '_'"));
  const ValueId id = next_value();
  literals_.literal(graph_[id]);
  return id;
}

void GraphReader::statement() {
  if (tokens_.at(Kind::word) && !tokens_.peek().is("_")) return node({});
  const Token& start = tokens_.peek();
  ValueIds results;
  for (bool more = true; more; more = tokens_.accept(",")) {
    results.push_back(tokens_.accept("_") ? ValueId{} : definition(false));
  }
  const bool is_one = results.size() == 1 && results[0];
  if (is_one && graph_[results[0]].has_stored_type && !tokens_.peek().is("=")) return;
  tokens_.expect("=");
  if (!literals_.at_literal()) return node(std::move(results));
  if (!is_one || graph_[results[0]].has_stored_type) {
    tokens_.error(start, "a constant defines one tensor, and gives its type itself");
  }
  literals_.literal(graph_[results[0]]);
}

void GraphReader::node(ValueIds results) {
  const Token& name = tokens_.take(Kind::word, "an operator or a constant");
  const OperatorInfo* about = find_operator(name.text);
  if (about == nullptr) {
    tokens_.error(name, fmt::format("there is no operator {}\n  hint: --list_operators lists them",
                                    quote(name.text)));
  }
  Node node{.code = about->code, .version = about->first_version(), .results = std::move(results)};
  if (tokens_.at(Kind::string))
    node.custom_name = module_.storage.keep(std::string_view(tokens_.bytes()));
  tokens_.expect("(");
  tokens_.list(")", [&] { node.operands.push_back(operand()); });
  if (tokens_.peek().is("{")) {
    if (node.code == OpCode::CUSTOM) {
      node.custom_options = fields_.flexbuffer();
    } else if (about->options != nullptr) {
      node.options = fields_.record(*about->options);
    } else {
      tokens_.error(tokens_.peek(), fmt::format("{} has no options", about->name));
    }
  }
  const bool may_default = !tokens_.accept("with") || node_extras(node);
  if (may_default) node.options = or_default_options(module_.storage, node.code, node.options);
  try {
    graph_.append(std::move(node));
  } catch (const Fault& fault) {
    tokens_.error(name, fault.what());
  }
}

// Returns false if they say that there is no option table at all.
bool GraphReader::node_extras(Node& node) {
  bool may_default = true;
  node.extras = fields_.record(table_type<schema::Operator>(), [&](const Token& name) {
    refuse_modelled(tokens_, name,
                    {"opcode_index", "inputs", "outputs", "large_custom_options_offset",
                     "large_custom_options_size"});
    if (name.is("version")) {
      node.version = static_cast<int32_t>(tokens_.integer(INT32_MIN, INT32_MAX));
    } else if (name.is("options")) {
      tokens_.expect("none");
      may_default = false;
    } else if (name.is("custom_options")) {
      node.custom_options = module_.storage.keep(bytes_of(tokens_.bytes()));
    } else if (name.is("intermediates")) {
      tokens_.expect("[");
      tokens_.list("]", [&] { node.intermediates.push_back(operand()); });
    } else {
      return false;
    }
    return true;
  });
  for (const auto* field : {"builtin_options", "builtin_options_2"}) {
    if (!node.options) node.options = node.extras.child(field);
  }
  return may_default;
}

}  // namespace shaper::text
