#include "exporters/binary_exporter.h"

#include <array>
#include <map>

#include "exporters/payloads.h"
#include "exporters/table_batches.h"
#include "exporters/written_shape.h"
#include "ir/tensor/quantization.h"
#include "ir/wire/table_writer.h"

namespace shaper {
namespace {

using schema::Operator;
using schema::circle::Model;
using schema::circle::SubGraph;
using schema::circle::Tensor;

constexpr int64_t tflite_schema_version = 3;

/// Never absent, even when empty.
template <class Items>
Bytes present(const Items& items) {
  static constexpr uint8_t nothing = 0;
  return std::empty(items) ? Bytes(&nothing, 0) : bytes_of(items);
}

/// The usual case, in which the list need not be made anew.
bool has_same_numbers(const StoredShape& stored, const Shape& shape) {
  return shape && std::equal(shape->begin(), shape->end(), stored.sizes.begin(), stored.sizes.end(),
                             [](Dim dim, int32_t size) { return dim.identical(size); });
}

bool has_many_scales(const Value& value) {
  constexpr size_t many = 128;
  return value.is_quantized() && Quantization(value).scales().size() >= many;
}

struct SharedTable {
  Record record;
  Offset offset = 0;
  int sharers = 0;
};

/// Ample but for very long names, so that the builder need not move.
size_t table_bytes(const Module& module) {
  constexpr size_t per_table = 256;
  size_t size = per_table * (module.buffers.size() + module.graphs.size());
  for (const Graph& graph : module.graphs) {
    const size_t nodes = graph.nodes().size();
    size += nodes * (nodes < TableBatches::least_length ? per_table : sizeof(Offset));
    const size_t values = graph.values().size();
    if (values >= TableBatches::least_length) {
      size += values * sizeof(Offset);
      continue;
    }
    for (const Value& value : graph.values()) {
      size += 2 * per_table;
      if (has_many_scales(value)) size += 4 * Quantization(value).scales().size_bytes();
    }
  }
  return std::min<size_t>(size, FLATBUFFERS_MAX_BUFFER_SIZE / 2);
}

/// Builds every table. Weights stay out of the builder: Payloads puts them behind it.
class Exporter {
 public:
  Exporter(const Module& module, Format format, const Listener& listener, Payloads& payloads,
           TableBatches& batches, Placeholders placeholders, const VersionFloor& version_floor)
      : module_(module),
        format_(format),
        listener_(listener),
        payloads_(payloads),
        batches_(batches),
        placeholders_(placeholders),
        version_floor_(version_floor),
        builder_(table_bytes(module)) {}

  std::span<uint8_t> run() {
    TableWriter model = table(types_.model);
    if (format_ != module_.format || module_.extras.as<Model>().version() == 0) {
      model.scalar(Model::VT_VERSION, format_ == Format::tflite ? tflite_schema_version : 0);
    }
    list(model, Model::VT_BUFFERS, BufferId::first(module_.buffers.size()), &Exporter::buffer);
    list(model, Model::VT_SUBGRAPHS, module_.graph_ids(), &Exporter::graph);
    model.tables(Model::VT_OPERATOR_CODES, code_tables_);
    model.omit({Model::VT_METADATA, Model::VT_METADATA_BUFFER, Model::VT_SIGNATURE_DEFS});
    if (!module_.metadata.empty())
      list(model, Model::VT_METADATA, module_.metadata, &Exporter::metadata);
    if (!module_.unnamed_metadata.empty()) {
      model.bytes(Model::VT_METADATA_BUFFER, bytes_of(module_.unnamed_metadata));
    }
    if (!module_.signatures.empty()) {
      list(model, Model::VT_SIGNATURE_DEFS, module_.signatures, &Exporter::signature);
    }
    model.carry(module_.extras);
    builder_.Finish(flatbuffers::Offset<void>(model.finish()), identifier_of(format_));
    return {builder_.GetBufferPointer(), builder_.GetSize()};
  }

 private:
  TableWriter table(const TableType& type) { return {builder_, type, format_}; }

  template <class Items, class Write>
  void list(TableWriter& parent, Slot slot, const Items& items, Write write) {
    std::vector<Offset> offsets;
    offsets.reserve(std::ranges::size(items));
    for (const auto& item : items) offsets.push_back(std::invoke(write, this, item));
    parent.tables(slot, offsets);
  }

  void list_in_graph(TableWriter& graph, Slot slot, TableBatches::List list) {
    if (list.length >= TableBatches::least_length)
      return graph.offset(slot,
                          batches_.add(builder_, types_.subgraph.field(slot), std::move(list)));
    std::vector<Offset> offsets(list.length);
    for (size_t i = 0; i < list.length; ++i) offsets[i] = list.build(builder_, i);
    graph.tables(slot, offsets);
  }

  /// Builds the table of a tensor or an operator, and says where if the format lacks something.
  template <class Ref>
  Offset located(Builder& builder, Ref ref, size_t done) {
    const Graph& graph = module_[ref.graph];
    listener_.advance("writing", done, graph.values().size() + graph.nodes().size());
    return locating(ref, [&] { return table_of(builder, ref); });
  }

  template <class Ref>
  uint32_t locating(Ref ref, const auto& build) {
    try {
      return build();
    } catch (const Fault& fault) {
      fail_at(locus_of(module_, ref), "{}: {}", describe(module_, ref), fault.what());
    }
  }

  Offset buffer(BufferId id) {
    using schema::Buffer;
    TableWriter writer = table(table_type<Buffer>());
    return payloads_.finish(writer, {Buffer::VT_DATA, Buffer::VT_OFFSET, Buffer::VT_SIZE},
                            module_.data(id), payloads_.place_of(id));
  }

  Offset graph(GraphId id) {
    const Graph& graph = module_[id];
    const size_t values = graph.values().size();
    TableWriter writer = table(types_.subgraph);
    const auto tensor = [this, id](Builder& builder, size_t i) {
      return located(builder, ValueRef{id, ValueId(i)}, i);
    };
    const auto node = [this, id, values](Builder& builder, size_t i) {
      return located(builder, NodeRef{id, NodeId(i)}, values + i);
    };
    const auto is_in_head = [&graph](size_t i) {
      return graph[NodeId(i)].custom_options.data() != nullptr;
    };
    // The codes lie in the head, which is complete before the batches are built.
    if (graph.nodes().size() >= TableBatches::least_length) {
      for (const NodeId each : graph.node_ids())
        locating(NodeRef{id, each}, [&] { return code_index({id, each}); });
    }
    list_in_graph(writer, SubGraph::VT_TENSORS, {.length = values, .build = tensor});
    list_in_graph(writer, SubGraph::VT_OPERATORS,
                  {.length = graph.nodes().size(), .build = node, .is_in_head = is_in_head});
    writer.bytes(SubGraph::VT_INPUTS, present(graph.inputs()));
    writer.bytes(SubGraph::VT_OUTPUTS, present(graph.outputs()));
    writer.bytes(SubGraph::VT_NAME, bytes_of(graph.name));
    writer.carry(graph.extras);
    return writer.finish();
  }

  [[gnu::flatten]] Offset table_of(Builder& builder, ValueRef ref) {
    const Value& value = module_[ref];
    TableWriter writer(builder, types_.tensor, format_);
    writer.omit({Tensor::VT_SHAPE, Tensor::VT_SHAPE_SIGNATURE, Tensor::VT_HAS_RANK});
    if (value.fact.visited && has_same_numbers(value.stored, value.fact.shape)) {
      writer.bytes(Tensor::VT_SHAPE, present(value.stored.sizes));
      writer.scalar(Tensor::VT_HAS_RANK, 1);
    } else if (const auto fields = written_shape(module_[ref.graph], value, placeholders_)) {
      writer.bytes(Tensor::VT_SHAPE, present(fields->sizes));
      if (!fields->signature.empty())
        writer.bytes(Tensor::VT_SHAPE_SIGNATURE, bytes_of(fields->signature));
      writer.scalar(Tensor::VT_HAS_RANK, 1);
    }
    writer.scalar(Tensor::VT_TYPE, static_cast<int64_t>(known_type(value)));
    writer.scalar(Tensor::VT_BUFFER, value.buffer.index());
    // onert crashes on a tensor that has no name at all.
    writer.bytes(Tensor::VT_NAME, present(value.name));
    if (&builder == &builder_ && has_many_scales(value))
      writer.offset(Tensor::VT_QUANTIZATION, shared_quantization(value));
    writer.carry(value.extras);
    return writer.finish();
  }

  [[gnu::flatten]] Offset table_of(Builder& builder, NodeRef ref) {
    const Node& node = module_[ref];
    const uint32_t code = code_index(ref);
    TableWriter writer(builder, table_type<Operator>(), format_);
    writer.scalar(Operator::VT_OPCODE_INDEX, code);
    writer.bytes(Operator::VT_INPUTS, present(node.operands));
    writer.bytes(Operator::VT_OUTPUTS, present(node.results));
    writer.bytes(Operator::VT_INTERMEDIATES,
                 node.intermediates.empty() ? Bytes{} : bytes_of(node.intermediates));
    if (node.options) writer.child(options_field(*node.options.type()).slot, node.options);
    const Payloads::Slots slots{Operator::VT_CUSTOM_OPTIONS,
                                Operator::VT_LARGE_CUSTOM_OPTIONS_OFFSET,
                                Operator::VT_LARGE_CUSTOM_OPTIONS_SIZE};
    writer.omit({slots.data, slots.offset, slots.size});
    writer.carry(node.extras);
    if (node.custom_options.data() == nullptr) return writer.finish();
    return payloads_.finish(writer, slots, payloads_.options_of(node), payloads_.place_of(node));
  }

  /// The signatures of a language model share their weights, and so need their scales only once.
  [[gnu::noinline]] Offset shared_quantization(const Value& value) {
    // The importer refuses a file that unfolds too far.
    constexpr int most_sharers = 8;
    module_.source->will_read(bytes_of(Quantization(value).scales()));
    const Record parameters = value.quantization();
    SharedTable& last = quantizations_[value.buffer];
    if (last.sharers % most_sharers == 0 || !same_contents(last.record, parameters)) {
      TableWriter writer = table(*types_.tensor.field(Tensor::VT_QUANTIZATION).table);
      writer.carry(parameters);
      last = {.record = parameters, .offset = writer.finish()};
    }
    ++last.sharers;
    return last.offset;
  }

  uint32_t code_index(NodeRef ref) {
    const Node& node = module_[ref];
    const int32_t version =
        version_floor_ ? std::max(node.version, version_floor_(ref)) : node.version;
    auto& indices = code_indices_[row_of(node.code)];
    const std::pair key(version, node.custom_name);
    // Most operators have just one.
    if (!indices.empty() && indices.begin()->first == key) return indices.begin()->second;
    return find_or_add_code(node, version);
  }

  [[gnu::noinline]] uint32_t find_or_add_code(const Node& node, int32_t version) {
    const auto [entry, is_new] =
        code_indices_[row_of(node.code)].try_emplace({version, node.custom_name});
    if (is_new) entry->second = add_code(node, version);
    return entry->second;
  }

  uint32_t add_code(const Node& node, int32_t version) {
    if (format_ == Format::tflite && info(node.code).is_circle_only()) {
      fail("TFLite has no operator {}", info(node.code).name);
    }
    using schema::OperatorCode;
    TableWriter writer = table(table_type<OperatorCode>());
    writer.scalar(OperatorCode::VT_BUILTIN_CODE, static_cast<int64_t>(node.code));
    writer.scalar(
        OperatorCode::VT_DEPRECATED_BUILTIN_CODE,
        static_cast<int64_t>(std::min(node.code, OpCode::PLACEHOLDER_FOR_GREATER_OP_CODES)));
    writer.scalar(OperatorCode::VT_VERSION, version);
    writer.bytes(OperatorCode::VT_CUSTOM_CODE, bytes_of(node.custom_name));
    code_tables_.push_back(writer.finish());
    return static_cast<uint32_t>(code_tables_.size() - 1);
  }

  Offset metadata(const Metadata& entry) {
    TableWriter writer = table(table_type<schema::Metadata>());
    writer.bytes(schema::Metadata::VT_NAME, bytes_of(entry.name));
    writer.scalar(schema::Metadata::VT_BUFFER, entry.buffer.index());
    return writer.finish();
  }

  Offset port(const Signature::Port& port) {
    TableWriter writer = table(table_type<schema::TensorMap>());
    writer.bytes(schema::TensorMap::VT_NAME, bytes_of(port.name));
    writer.scalar(schema::TensorMap::VT_TENSOR_INDEX, port.value.index());
    return writer.finish();
  }

  Offset signature(const Signature& signature) {
    using schema::SignatureDef;
    TableWriter writer = table(table_type<SignatureDef>());
    list(writer, SignatureDef::VT_INPUTS, signature.inputs, &Exporter::port);
    list(writer, SignatureDef::VT_OUTPUTS, signature.outputs, &Exporter::port);
    writer.bytes(SignatureDef::VT_SIGNATURE_KEY, bytes_of(signature.key));
    writer.scalar(SignatureDef::VT_SUBGRAPH_INDEX, signature.graph.index());
    writer.carry(signature.extras);
    return writer.finish();
  }

  const Module& module_;
  Format format_;
  const Listener& listener_;
  Payloads& payloads_;
  TableBatches& batches_;
  Placeholders placeholders_;
  const VersionFloor& version_floor_;
  FormatTables types_ = tables_of(format_);
  Builder builder_;
  /// By the row of an operator, its version and its custom name.
  std::array<std::map<std::pair<int32_t, std::string_view>, uint32_t>, all_codes.size()>
      code_indices_;
  std::vector<Offset> code_tables_;
  std::map<BufferId, SharedTable> quantizations_;
};

}  // namespace

void export_binary(const Module& module, Format format, Sink& file, const Listener& listener,
                   Placeholders placeholders, const VersionFloor& version_floor) {
  // Whether the data fits inside a flatbuffer is only certain once the tables are built.
  for (const bool spill : {false, true}) {
    Payloads payloads(module, spill);
    TableBatches batches(*module.source);
    Exporter exporter(module, format, listener, payloads, batches, placeholders, version_floor);
    const std::span<uint8_t> head = exporter.run();
    const bool writes_head_last = file.seek(head.size());
    const uint64_t tables_end = batches.lay_out(head, writes_head_last ? &file : nullptr);
    if (!payloads.lay_out(head, tables_end)) continue;
    file.reserve(payloads.file_size());
    file.seek(0);
    file.write(head);
    if (!file.seek(tables_end)) batches.write(file);
    return payloads.write(file, listener);
  }
  fail("the model's metadata does not fit in the 2 GiB of a flatbuffer");
}

}  // namespace shaper
