// The tables of the plain file are copied field by field, and each function below lists the fields
// of its table that stay.
//
// Sharing is sound because TFLite Micro runs a model from read-only memory: a kernel that changes
// its result's dimensions copies them first. Beside what it reads, the signature stays, as it is
// the model's interface, and so do operator versions and a zero point for each scale, which LiteRT
// needs.

#include "exporters/firmware/stripped_exporter.h"

#include <algorithm>
#include <unordered_map>

#include "exporters/firmware/sharing_builder.h"
#include "ir/tensor/compression.h"

namespace shaper {
namespace {

/// Keeps the tables of a file, and skips the data that follows them.
class TablesOnly final : public Sink {
 public:
  void write(Bytes bytes) override { bytes_ += as_text(bytes); }
  void copy(const Source& /*source*/, Bytes /*data*/) override {}
  void copy_derived(const Source& /*source*/, Bytes /*data*/) override {}

  [[nodiscard]] Record root() const {
    return {tables_of(Format::tflite).model,
            flatbuffers::GetRoot<flatbuffers::Table>(bytes_.data())};
  }

 private:
  std::string bytes_;
};

/// The buffers of the new file, in the order in which they are asked for.
class KeptBuffers {
 public:
  explicit KeptBuffers(const Module& module)
      : module_(module), indices_(module.buffers.size()), is_apart_(module.buffers.size()) {
    for (const Graph& graph : module.graphs) {
      for (const Value& value : graph.values()) {
        if (value.is_computed() || value.is_variable() || is_compressed(module, value))
          is_apart_[value.buffer.index()] = true;
      }
    }
  }

  /// For metadata that cannot be read, and so may name any buffer by its index.
  void keep_all_in_place() {
    for (const BufferId old : BufferId::first(indices_.size()) | std::views::drop(1))
      indices_[old.index()] = add(module_.read(old));
  }

  BufferId keep(BufferId old) {
    BufferId& index = indices_[old.index()];
    if (index) return index;
    const Bytes data = module_.read(old);
    if (data.empty()) return index = BufferId(0);
    if (is_apart_[old.index()]) return index = add(data);
    BufferId& equal = by_contents_[as_text(data)];
    if (!equal) equal = add(data);
    return index = equal;
  }

  BufferId add(Bytes data) {
    all_.push_back(data);
    return BufferId(all_.size() - 1);
  }

  [[nodiscard]] const std::vector<Bytes>& all() const { return all_; }

 private:
  const Module& module_;
  std::vector<BufferId> indices_;
  /// Those that may be written to, or whose bytes are not their tensor's values.
  std::vector<bool> is_apart_;
  std::unordered_map<std::string_view, BufferId> by_contents_;
  std::vector<Bytes> all_{1};
};

/// Leaves out a field that is 0, which must be its default.
void set_field(FieldValues& fields, Slot slot, int64_t value) {
  if (value == 0) return;
  fields.present |= 1U << TableType::index_of(slot);
  fields.values[TableType::index_of(slot)] = value;
}

class Stripper {
 public:
  Stripper(const Module& module, std::span<const std::string_view> kept_metadata)
      : module_(module),
        kept_metadata_(kept_metadata),
        compression_(read_compression(module)),
        buffers_(module) {
    if (!compression_) buffers_.keep_all_in_place();
  }

  Bytes run(Record model) {
    using schema::tflite::Model;
    FieldValues fields =
        copy_fields(model, {Model::VT_VERSION, Model::VT_OPERATOR_CODES, Model::VT_SIGNATURE_DEFS});
    set_field(fields, Model::VT_SUBGRAPHS,
              list(model, Model::VT_SUBGRAPHS,
                   [&](Record each, size_t index) { return subgraph(each, GraphId(index)); }));
    set_field(fields, Model::VT_METADATA, metadata());
    // What is built last comes first in the file, so the tables serve as its `end_padding`.
    set_field(fields, Model::VT_BUFFERS, buffers());
    return builder_.finish(builder_.table(*model.type(), fields), Format::tflite);
  }

 private:
  static const Field& data_field() {
    return table_type<schema::Buffer>().field(schema::Buffer::VT_DATA);
  }

  Offset subgraph(Record record, GraphId id) {
    using schema::tflite::SubGraph;
    FieldValues fields = copy_fields(record, {SubGraph::VT_INPUTS, SubGraph::VT_OUTPUTS});
    set_field(fields, SubGraph::VT_TENSORS,
              list(record, SubGraph::VT_TENSORS, [&](Record each, size_t index) {
                return tensor(each, module_[id][ValueId(index)]);
              }));
    set_field(fields, SubGraph::VT_OPERATORS,
              list(record, SubGraph::VT_OPERATORS, [&](Record each, size_t index) {
                return operation(each, module_[id][NodeId(index)]);
              }));
    return builder_.table(*record.type(), fields);
  }

  Offset tensor(Record record, const Value& value) {
    using schema::tflite::Tensor;
    FieldValues fields = copy_fields(
        record, {Tensor::VT_SHAPE, Tensor::VT_TYPE, Tensor::VT_IS_VARIABLE, Tensor::VT_SPARSITY});
    // Without it, a custom operator's scalar would be read back as unranked.
    if (value.fact.shape == Dims{})
      copy_field(record, record.type()->field(Tensor::VT_HAS_RANK), fields);
    set_field(fields, Tensor::VT_BUFFER, buffers_.keep(value.buffer).index());
    set_field(fields, Tensor::VT_QUANTIZATION, quantization(record.child("quantization")));
    return builder_.table(*record.type(), fields);
  }

  Offset quantization(Record record) {
    using Parameters = schema::tflite::QuantizationParameters;
    const auto& parameters = record.as<Parameters>();
    if (items(parameters.scale()).empty() && items(parameters.zero_point()).empty() &&
        parameters.details() == nullptr)
      return 0;
    return builder_.table(*record.type(),
                          copy_fields(record, {Parameters::VT_SCALE, Parameters::VT_ZERO_POINT,
                                               Parameters::VT_DETAILS_TYPE, Parameters::VT_DETAILS,
                                               Parameters::VT_QUANTIZED_DIMENSION}));
  }

  Offset operation(Record record, const Node& node) {
    using schema::Operator;
    FieldValues fields =
        copy_fields(record, {Operator::VT_OPCODE_INDEX, Operator::VT_INPUTS, Operator::VT_OUTPUTS,
                             Operator::VT_INTERMEDIATES, Operator::VT_BUILTIN_OPTIONS_TYPE,
                             Operator::VT_BUILTIN_OPTIONS, Operator::VT_BUILTIN_OPTIONS_2_TYPE,
                             Operator::VT_BUILTIN_OPTIONS_2});
    // They are aligned as weights are, since a kernel may read wide numbers from them in place.
    if (!node.custom_options.empty()) {
      set_field(fields, Operator::VT_CUSTOM_OPTIONS,
                builder_.vector(data_field(), node.custom_options));
    }
    return builder_.table(*record.type(), fields);
  }

  Offset metadata() {
    using Entry = schema::Metadata;
    const TableType& type = table_type<Entry>();
    std::vector<Offset> entries;
    for (const auto& [name, buffer] : module_.metadata) {
      const bool is_compression = name == compression_metadata;
      if (!is_compression && std::ranges::count(kept_metadata_, name) == 0) continue;
      FieldValues fields;
      set_field(fields, Entry::VT_NAME,
                builder_.vector(type.field(Entry::VT_NAME), bytes_of(name)));
      set_field(
          fields, Entry::VT_BUFFER,
          (is_compression && compression_ ? new_compression() : buffers_.keep(buffer)).index());
      entries.push_back(builder_.table(type, fields));
    }
    return entries.empty() ? 0 : builder_.own_vector(entries);
  }

  BufferId new_compression() {
    for (auto& tensors : *compression_) {
      for (CompressedTensor& each : tensors) each.values = buffers_.keep(each.values);
    }
    return buffers_.add(encode(storage_, *compression_));
  }

  Offset buffers() {
    std::vector<Offset> tables;
    for (const Bytes data : buffers_.all()) {
      FieldValues fields;
      if (!data.empty())
        set_field(fields, schema::Buffer::VT_DATA, builder_.own_vector(data_field(), data));
      tables.push_back(builder_.table(table_type<schema::Buffer>(), fields));
    }
    return builder_.own_vector(tables);
  }

  Offset list(Record parent, Slot slot, const std::function<Offset(Record, size_t)>& build) {
    std::vector<Offset> tables;
    for (const Record child : parent.children(parent.type()->field(slot)))
      tables.push_back(build(child, tables.size()));
    return builder_.own_vector(tables);
  }

  FieldValues copy_fields(Record record, std::initializer_list<Slot> slots) {
    FieldValues fields;
    for (const Slot slot : slots) copy_field(record, record.type()->field(slot), fields);
    return fields;
  }

  Offset copy_table(Record record) {
    FieldValues fields;
    for (const Field& field : record.type()->fields) copy_field(record, field, fields);
    return builder_.table(*record.type(), fields);
  }

  void copy_field(Record record, const Field& field, FieldValues& fields) {
    if (!record.has(field)) return;
    const size_t index = TableType::index_of(field.slot);
    fields.present |= 1U << index;
    fields.values[index] = copy_value(record, field);
  }

  int64_t copy_value(Record record, const Field& field) {
    switch (field.kind) {
      case Field::Kind::scalar:
      case Field::Kind::tag: return record.scalar(field);
      case Field::Kind::string:
      case Field::Kind::scalars: return builder_.vector(field, record.bytes(field));
      case Field::Kind::table:
      case Field::Kind::choice: return copy_table(record.child(field));
      case Field::Kind::strings: fail<InternalError>("no table of a model has a list of strings");
      case Field::Kind::tables: break;
    }
    return list(record, field.slot,
                [&](Record each, size_t /*index*/) { return copy_table(each); });
  }

  const Module& module_;
  std::span<const std::string_view> kept_metadata_;
  std::optional<Compression> compression_;
  KeptBuffers buffers_;
  Storage storage_;
  SharingBuilder builder_;
};

}  // namespace

void export_stripped(const Module& module, std::span<const std::string_view> kept_metadata,
                     Sink& file, const Listener& listener, const VersionFloor& version_floor) {
  TablesOnly plain;
  export_binary(module, Format::tflite, plain, listener, Placeholders::keep, version_floor);
  Stripper stripper(module, kept_metadata);
  file.write(stripper.run(plain.root()));
}

}  // namespace shaper
