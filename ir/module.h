#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/directory.h"
#include "ir/formula/formulas.h"
#include "ir/graph.h"
#include "ir/support/diagnostics.h"
#include "ir/support/source.h"
#include "ir/support/storage.h"

namespace shaper {

/// The metadata that holds a JSON report.
inline constexpr std::string_view annotation_name = "circle_shaper_report";

struct Buffer {
  Bytes data;
  bool out_of_line = false;    ///< Stored behind the flatbuffer, by offset and size.
  bool holds_indices = false;  ///< Into a lookup table, as ir/tensor/compression.h describes.
};

struct Metadata {
  std::string_view name;
  BufferId buffer;
};

struct Signature {
  struct Port {
    std::string_view name;
    ValueId value;
  };

  std::string_view key;
  GraphId graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Record extras;
};

/// What follows the model in its file: most often a zip of associated files.
struct Trailer {
  Bytes bytes;
  uint64_t file_offset = 0;  ///< Where it lay, since a zip may count from the start of the file.
};

/// What becomes of the stored numbers of dynamic axes. After a resize they mean nothing.
enum class Placeholders : uint8_t { keep, reset };

/// The stored shape whose numbers a value's dynamic axes keep on export.
StoredShape placeholders_of(const Graph& graph, const Value& value, Placeholders placeholders);

/// All of a module that edits change. What it views is never changed or freed, so a copy is a
/// snapshot for as long as the module lives.
struct ModuleContents {
  Format format = Format::circle;
  Record extras;  ///< A Model table, for the fields that the graph does not model.
  std::vector<Graph> graphs;
  std::vector<Buffer> buffers{1};  ///< The first is always there, and empty.
  std::vector<Metadata> metadata;
  std::vector<BufferId> unnamed_metadata;
  std::vector<Signature> signatures;
  Trailer trailer;
};

/// A model. It views its source and storage, and so stays where it is.
struct Module : ModuleContents {
  std::unique_ptr<Source> source;  ///< Never null.
  Storage storage;
  Formulas formulas;
  /// Reset it after a change to the signatures, or to the inputs, names or indices of tensors.
  mutable std::optional<Directory> cached_directory;

  Graph& operator[](GraphId id) { return graphs[id.index()]; }
  const Graph& operator[](GraphId id) const { return graphs[id.index()]; }
  Node& operator[](NodeRef ref) { return (*this)[ref.graph][ref.node]; }
  const Node& operator[](NodeRef ref) const { return (*this)[ref.graph][ref.node]; }
  Value& operator[](ValueRef ref) { return (*this)[ref.graph][ref.value]; }
  const Value& operator[](ValueRef ref) const { return (*this)[ref.graph][ref.value]; }
  [[nodiscard]] auto graph_ids() const { return GraphId::first(graphs.size()); }

  /// For its size or its address. To look at weights, `read` them, which keeps memory in bounds.
  [[nodiscard]] Bytes data(BufferId buffer) const { return buffers[buffer.index()].data; }
  [[nodiscard]] Bytes read(BufferId buffer) const {
    source->will_read(data(buffer));
    return data(buffer);
  }
  /// New data, computed when it is read if it is large. See ir/support/derived_data.h.
  Bytes derive(Derivation derivation);
  /// `data` must lie in the source or the storage, or be derived.
  BufferId add_buffer(Bytes data);
  [[nodiscard]] const Metadata* find_metadata(std::string_view name) const;
  [[nodiscard]] Directory& directory() const {
    return cached_directory ? *cached_directory : cached_directory.emplace(*this);
  }

  /// The stored form of a shape, for a tensor that had `before`.
  StoredShape store(const Shape& shape, const StoredShape& before = {});
  /// Makes what inference found the stored shapes and types, as if exported and read again.
  void adopt_facts(Placeholders placeholders = Placeholders::keep);
};

/// A module without facts that shares the bytes of `original`, and keeps it alive. The two may then
/// be used from different threads.
std::unique_ptr<Module> copy_of(const std::shared_ptr<const Module>& original);

/// `subgraph 2 'body': `, or nothing for the first subgraph.
std::string locate(const Module& module, GraphId graph);
/// `subgraph 2 'body': RESHAPE #41 'attention/reshape'`.
std::string describe(const Module& module, NodeRef node);
std::string describe(const Module& module, ValueRef value);
/// The same as data, for `fail_at`.
std::shared_ptr<const Locus> locus_of(const Module& module, NodeRef node);
std::shared_ptr<const Locus> locus_of(const Module& module, ValueRef value);

}  // namespace shaper
