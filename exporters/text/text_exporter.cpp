#include "exporters/text/text_exporter.h"

#include <deque>

#include "exporters/text/fields.h"
#include "exporters/text/graph_printer.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using namespace text;

std::string spell_ports(const std::vector<Signature::Port>& ports, GraphPrinter& graph) {
  std::vector<std::string> spelled;
  spelled.reserve(ports.size());
  for (const auto& [name, value] : ports)
    spelled.push_back(spell_name(name) + "=" + graph.label(value));
  return fmt::format("({})", fmt::join(spelled, ", "));
}

std::string spell_signature(const Signature& signature, GraphPrinter& graph) {
  const auto extras =
      spell_fields(signature.extras, {"inputs", "outputs", "signature_key", "subgraph_index"});
  return fmt::format("signature {} = {}{} -> {}{}\n", spell_name(signature.key),
                     signature.graph.index(), spell_ports(signature.inputs, graph),
                     spell_ports(signature.outputs, graph),
                     extras.empty() ? "" : " with " + in_braces(extras));
}

/// As `spell_bytes` has it, and a line break, without holding all of it in memory.
void write_data(const Source& source, Bytes data,
                const std::function<void(std::string_view)>& write) {
  const bool as_string = source.read_in_pieces(data, is_printable);
  write(as_string ? "\"" : "x\"");
  source.read_in_pieces(data, [&](Bytes piece) {
    write(as_string ? escaped(as_text(piece), '"') : hex_digits(piece));
    return true;
  });
  write("\"\n");
}

}  // namespace

void export_text(const Module& module, Placeholders placeholders, bool with_weights,
                 const std::function<void(std::string_view)>& write, const Listener& listener) {
  const auto header = spell_fields(
      module.extras,
      {"operator_codes", "subgraphs", "buffers", "metadata", "metadata_buffer", "signature_defs"});
  write(fmt::format("model {}{}\n", module.format == Format::circle ? "circle" : "tflite",
                    header.empty() ? "" : " " + in_braces(header)));

  std::set<BufferId> buffers;
  std::deque<GraphPrinter> graphs;
  for (const GraphId id : module.graph_ids()) {
    write(module.graphs.size() > 1 ? fmt::format("\n# subgraph {}\n", id.index()) : "\n");
    graphs.emplace_back(module, id, placeholders, buffers).print(write, listener);
  }

  std::string tail;
  for (const Signature& signature : module.signatures)
    tail += spell_signature(signature, graphs[signature.graph.index()]);
  for (const auto& [name, buffer] : module.metadata) {
    tail += fmt::format("metadata {} = @{}\n", spell_name(name), buffer.index());
    buffers.insert(buffer);
  }
  for (const BufferId buffer : module.unnamed_metadata) {
    tail += fmt::format("metadata = @{}\n", buffer.index());
    buffers.insert(buffer);
  }
  if (!tail.empty()) write("\n" + tail);

  if (buffers.empty() && module.trailer.bytes.empty()) return;
  if (!with_weights)
    return write("\n# The data of buffers is left out here. A file or a pipe gets all of it.\n");
  write("\n");
  for (const BufferId id : buffers) {
    const Buffer& buffer = module.buffers[id.index()];
    write(fmt::format("buffer @{}{} = ", id.index(), buffer.out_of_line ? " out_of_line" : ""));
    listener.advance("printing weights", id.index(), module.buffers.size());
    write_data(*module.source, buffer.data, write);
  }
  if (const auto& [bytes, offset] = module.trailer; !bytes.empty()) {
    write(fmt::format("trailer {} = ", offset));
    write_data(*module.source, bytes, write);
  }
}

}  // namespace shaper
