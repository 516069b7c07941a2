#include "ir/module.h"

#include <algorithm>

#include "ir/support/diagnostics.h"

namespace shaper {

Bytes Module::derive(Derivation derivation) {
  DerivedData& derived = source->derived();
  if (derived.is_worth_deferring(derivation)) return derived.add(std::move(derivation));
  const auto data = storage.allocate(derivation.count * derivation.output_width);
  derived.compute(derivation, data);
  return data;
}

BufferId Module::add_buffer(Bytes data) {
  buffers.push_back({.data = data});
  return BufferId(buffers.size() - 1);
}

const Metadata* Module::find_metadata(std::string_view name) const {
  const auto found = std::ranges::find(metadata, name, &Metadata::name);
  return found == metadata.end() ? nullptr : &*found;
}

StoredShape Module::store(const Shape& shape, const StoredShape& before) {
  if (!shape) return {};
  const ShapeFields fields(*shape, before);
  return {.sizes = storage.keep(std::span<const int32_t>(fields.sizes)),
          .signature = storage.keep(std::span<const int32_t>(fields.signature)),
          .ranked = true};
}

// LiteRT's READ_VARIABLE reads as many elements as the old numbers say, also after a resize.
StoredShape placeholders_of(const Graph& graph, const Value& value, Placeholders placeholders) {
  if (placeholders == Placeholders::keep) return value.stored;
  const bool is_read = value.producer && graph[value.producer].code == OpCode::READ_VARIABLE;
  return is_read ? value.stored : StoredShape{};
}

void Module::adopt_facts(Placeholders placeholders) {
  for (Graph& graph : graphs) {
    for (Value& value : graph.values()) {
      if (!value.fact.visited) continue;
      const bool stale = placeholders == Placeholders::reset && !is_static(value.fact.shape);
      if (stale || !value.stored.ranked || !value.stored.says(value.fact.shape)) {
        value.stored = store(value.fact.shape, placeholders_of(graph, value, placeholders));
      }
      value.stored_type = value.fact.type;
      value.has_stored_type = true;
    }
  }
}

std::unique_ptr<Module> copy_of(const std::shared_ptr<const Module>& original) {
  auto copy = std::make_unique<Module>();
  static_cast<ModuleContents&>(*copy) = static_cast<const ModuleContents&>(*original);
  const Source& source = *original->source;
  copy->source =
      std::make_unique<Source>(std::shared_ptr<const Source>(original, &source), source.bytes());
  // Formulas and derived data change when they are read, and so cannot be shared.
  for (Graph& graph : copy->graphs) {
    for (Value& value : graph.values()) value.fact = {};
  }
  for (Buffer& buffer : copy->buffers) {
    if (!source.derived().has(buffer.data)) continue;
    const std::span<uint8_t> computed = copy->storage.allocate(buffer.data.size());
    auto next = computed.begin();
    source.read_in_pieces(buffer.data, [&](Bytes piece) {
      next = std::ranges::copy(piece, next).out;
      return true;
    });
    buffer.data = computed;
  }
  return copy;
}

std::string locate(const Module& module, GraphId graph) {
  if (graph.index() == 0) return {};
  const std::string_view name = module[graph].name;
  return fmt::format("subgraph {}{}: ", graph.index(), name.empty() ? "" : " " + quote(name));
}

std::string describe(const Module& module, NodeRef node) {
  return locate(module, node.graph) + describe(module[node.graph], node.node);
}

std::string describe(const Module& module, ValueRef value) {
  return locate(module, value.graph) + "tensor " + describe(module[value.graph], value.value);
}

std::shared_ptr<const Locus> locus_of(const Module& module, NodeRef node) {
  Locus locus{.graph = node.graph.index()};
  if (!node.node) return std::make_shared<Locus>(locus);
  const Node& about = module[node];
  if (!about.results.empty() && about.results[0])
    locus = *locus_of(module, ValueRef{node.graph, about.results[0]});
  locus.node = node.node.index();
  locus.kind = info(about.code).name;
  return std::make_shared<Locus>(std::move(locus));
}

std::shared_ptr<const Locus> locus_of(const Module& module, ValueRef value) {
  return std::make_shared<Locus>(Locus{.graph = value.graph.index(),
                                       .value = value.value.index(),
                                       .name = std::string(module[value].name)});
}

}  // namespace shaper
