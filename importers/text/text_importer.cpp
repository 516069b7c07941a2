#include "importers/text/text_importer.h"

#include "importers/text/graph_reader.h"

namespace shaper {
namespace text {
namespace {

using Kind = Token::Kind;

/// Reads the statements outside graphs.
class ModuleReader {
 public:
  ModuleReader(Module& module, const Listener& listener)
      : module_(module), tokens_(as_text(module.source->bytes()), listener) {}

  void read() {
    name_graphs();
    if (tokens_.accept("model")) header();
    while (!tokens_.at(Kind::end)) statement();
    literals_.finish();
  }

 private:
  /// Options may name a graph that comes later.
  void name_graphs() {
    size_t count = 0;
    int depth = 0;
    for (Tokens ahead = tokens_; !ahead.at(Kind::end);) {
      const Token& token = ahead.take();
      depth += static_cast<int>(token.is("{")) - static_cast<int>(token.is("}"));
      if (depth != 0 || !token.is("graph")) continue;
      if (ahead.at(Kind::string)) fields_.name_graph(ahead.bytes(), count);
      if (ahead.at(Kind::word)) fields_.name_graph(std::string(ahead.take().text), count);
      ++count;
    }
  }

  void header() {
    if (tokens_.accept("tflite")) {
      module_.format = Format::tflite;
    } else if (!tokens_.accept("circle")) {
      tokens_.expected("'circle' or 'tflite'");
    }
    if (!tokens_.peek().is("{")) return;
    module_.extras = fields_.record(tables_of(module_.format).model, [&](const Token& name) {
      refuse_modelled(tokens_, name,
                      {"operator_codes", "subgraphs", "buffers", "metadata", "metadata_buffer",
                       "signature_defs"});
      return false;
    });
  }

  void statement() {
    if (tokens_.accept("graph")) {
      module_.graphs.emplace_back();
      labels_.push_back(
          GraphReader(tokens_, fields_, literals_, module_, GraphId(labels_.size())).read());
    } else if (tokens_.accept("signature")) {
      signature();
    } else if (tokens_.accept("metadata")) {
      metadata();
    } else if (tokens_.accept("buffer")) {
      literals_.define_buffer();
    } else if (tokens_.accept("trailer")) {
      module_.trailer.file_offset = static_cast<uint64_t>(tokens_.integer(0, Range::highest));
      tokens_.expect("=");
      module_.trailer.bytes = module_.storage.keep(bytes_of(tokens_.bytes()));
    } else {
      tokens_.expected("'graph', 'signature', 'metadata', 'buffer' or 'trailer'");
    }
  }

  std::string_view name() {
    if (tokens_.at(Kind::word)) return tokens_.take().text;
    return module_.storage.keep(std::string_view(tokens_.bytes()));
  }

  void metadata() {
    if (tokens_.accept("=")) return module_.unnamed_metadata.push_back(literals_.data());
    const std::string_view key = name();
    tokens_.expect("=");
    module_.metadata.push_back({.name = key, .buffer = literals_.data()});
  }

  std::vector<Signature::Port> ports(const Labels& labels) {
    std::vector<Signature::Port> result;
    tokens_.expect("(");
    tokens_.list(")", [&] {
      const std::string_view port = name();
      tokens_.expect("=");
      const auto found = labels.find(tokens_.peek().text);
      if (found == labels.end()) tokens_.expected("a tensor of that graph");
      tokens_.take();
      result.push_back({.name = port, .value = found->second});
    });
    return result;
  }

  void signature() {
    Signature& signature = module_.signatures.emplace_back();
    signature.key = name();
    tokens_.expect("=");
    const Token& graph = tokens_.peek();
    signature.graph = GraphId(fields_.graph_index());
    if (signature.graph.index() >= labels_.size())
      tokens_.error(graph, "a signature follows its graph");
    signature.inputs = ports(labels_[signature.graph.index()]);
    tokens_.expect("->");
    signature.outputs = ports(labels_[signature.graph.index()]);
    if (!tokens_.accept("with")) return;
    signature.extras = fields_.record(table_type<schema::SignatureDef>(), [&](const Token& field) {
      refuse_modelled(tokens_, field, {"inputs", "outputs", "signature_key", "subgraph_index"});
      return false;
    });
  }

  Module& module_;
  Tokens tokens_;
  FieldReader fields_{tokens_, module_.storage};
  LiteralReader literals_{tokens_, module_};
  std::vector<Labels> labels_;
};

}  // namespace
}  // namespace text

bool is_text_model(std::string_view contents) {
  contents = text::skip_blanks(contents);
  const std::string_view first = contents.substr(0, contents.find_first_of(" \t\r\n(\""));
  return first == "model" || first == "graph";
}

void import_text(Module& module, const Listener& listener) {
  text::ModuleReader(module, listener).read();
}

}  // namespace shaper
