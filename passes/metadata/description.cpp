#include "passes/metadata/description.h"

#include "ir/wire/verifier.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

using meta::CustomMetadata;
using meta::ModelMetadata;
using meta::SubGraphMetadata;
using meta::TensorMetadata;

constexpr const char* description_identifier = "M001";
constexpr const char* custom_identifier = "V001";
/// It has all that is written here.
constexpr std::string_view first_parser_version = "1.0.0";

Record verified(const Module& module, Bytes bytes, const TableType& type) {
  try {
    return verify(*module.source, bytes, type);
  } catch (const Fault& fault) {
    refuse_for_description(fmt::format("it cannot be read: {}", fault.what()));
  }
}

void add_files(Record record, std::vector<Record>& files) {
  if (!record) return;
  if (record.is<meta::AssociatedFile>()) files.push_back(record);
  for (const Field& field : record.type()->fields) {
    if (field.kind == Field::Kind::choice) add_files(record.child(field), files);
    if (field.kind != Field::Kind::tables) continue;
    for (const Record child : record.children(field)) add_files(child, files);
  }
}

}  // namespace

const std::vector<ValueId>& ports_of(const Graph& graph, Side side) {
  return side == Side::inputs ? graph.inputs() : graph.outputs();
}

Tensors port_tensors(const Module& module, GraphId graph, Side side) {
  Tensors all;
  for (const ValueId port : ports_of(module[graph], side)) all.push_back({module, {graph, port}});
  return all;
}

std::string_view noun_for(Side side) { return side == Side::inputs ? "input" : "output"; }

void refuse_for_description(std::string_view reason, std::string_view hint) {
  fail("its {} cannot be kept true: {}{}{}\n  hint: --drop_metadata removes it", description_name,
       reason, hint.empty() ? "" : "\n  hint: ", hint);
}

std::optional<Description> Description::read(const Module& module) {
  const Metadata* entry = module.find_metadata(description_name);
  if (entry == nullptr) return std::nullopt;
  Description all{.model =
                      verified(module, module.data(entry->buffer), table_type<ModelMetadata>())};
  all.graphs = all.model.children("subgraph_metadata");
  if (all.graphs.empty()) return all;
  all.inputs = all.graphs[0].children("input_tensor_metadata");
  all.outputs = all.graphs[0].children("output_tensor_metadata");
  all.custom = all.graphs[0].children("custom_metadata");
  return all;
}

Description Description::complete(Module& module) {
  Description all = read(module).value_or(Description{});
  if (!all.model) {
    all.model = module.storage.record(table_type<ModelMetadata>(), [](TableWriter& writer) {
      writer.bytes(ModelMetadata::VT_MIN_PARSER_VERSION, bytes_of(first_parser_version));
    });
  }
  if (all.graphs.empty()) all.graphs.emplace_back();
  const GraphId main(0);
  for (const Side side : both_sides) {
    all.require_all_ports(module, side);
    const std::vector<ValueId>& ports = ports_of(module[main], side);
    all.ports(side).resize(ports.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      Record& port = all.ports(side)[i];
      if (!has_name(port))
        port = with_name(module.storage, port, module.directory().port_name({main, ports[i]}));
    }
  }
  return all;
}

void Description::store(Module& module) const {
  Storage& storage = module.storage;
  std::vector<Record> whole = graphs;
  if (!whole.empty()) {
    whole[0] = storage.edited(table_type<SubGraphMetadata>(), whole[0], [&](TableWriter& writer) {
      writer.children(SubGraphMetadata::VT_INPUT_TENSOR_METADATA, inputs);
      writer.children(SubGraphMetadata::VT_OUTPUT_TENSOR_METADATA, outputs);
      writer.children(SubGraphMetadata::VT_CUSTOM_METADATA, custom);
    });
  }
  const Record root = storage.edited(table_type<ModelMetadata>(), model, [&](TableWriter& writer) {
    writer.children(ModelMetadata::VT_SUBGRAPH_METADATA, whole);
  });
  set_metadata(module, description_name, storage.flatbuffer(root, description_identifier));
}

void Description::require_all_ports(const Module& module, Side side) const {
  const size_t count = ports_of(module[GraphId(0)], side).size();
  if (ports(side).empty() || ports(side).size() == count) return;
  refuse_for_description(fmt::format("it describes {}, and the model has {}",
                                     counted(ports(side).size(), noun_for(side)), count));
}

size_t Description::detection_output(std::span<const std::string_view> names, size_t which) const {
  const auto position = [&](std::string_view name) {
    const auto name_of = [](Record port) { return port.text("name"); };
    return static_cast<size_t>(std::ranges::find(outputs, name, name_of) - outputs.begin());
  };
  const auto is_there = [&](std::string_view name) { return position(name) < outputs.size(); };
  return std::ranges::all_of(names, is_there) ? position(names[which]) : which;
}

Record Description::custom_options(const Module& module, std::string_view name) const {
  for (const Record entry : custom) {
    if (entry.text("name") != name) continue;
    return verified(module, bytes_of(entry.text("data")),
                    name == detector_entry ? table_type<meta::ObjectDetectorOptions>()
                                           : table_type<meta::ImageSegmenterOptions>());
  }
  return {};
}

void Description::set_custom_options(Storage& storage, std::string_view name, Record options) {
  std::erase_if(custom, [&](Record entry) { return entry.text("name") == name; });
  if (!options) return;
  custom.push_back(storage.record(table_type<CustomMetadata>(), [&](TableWriter& writer) {
    writer.bytes(CustomMetadata::VT_NAME, bytes_of(name));
    writer.bytes(CustomMetadata::VT_DATA, storage.flatbuffer(options, custom_identifier));
  }));
}

Record bare_port(Storage& storage, std::string_view name) { return with_name(storage, {}, name); }

// A string is never absent. MediaPipe crashes on an output that has no name at all.
Record with_name(Storage& storage, Record port, std::string_view name) {
  return storage.edited(table_type<TensorMetadata>(), port, [&](TableWriter& writer) {
    writer.bytes(TensorMetadata::VT_NAME, bytes_of(std::string(name)));
  });
}

bool has_name(Record port) { return port && port.as<TensorMetadata>().name() != nullptr; }

bool is_informative(Record port) {
  return port.child("content") || !port.children("process_units").empty() ||
         !port.children("associated_files").empty();
}

Record with_properties(Storage& storage, Record port, Record properties) {
  const Record content = storage.record(table_type<meta::Content>(), [&](TableWriter& writer) {
    writer.child(meta::Content::VT_CONTENT_PROPERTIES, properties);
  });
  return storage.edited(table_type<TensorMetadata>(), port, [&](TableWriter& writer) {
    writer.child(TensorMetadata::VT_CONTENT, properties ? content : Record{});
  });
}

bool is_along_axis(Record file) {
  using enum meta::AssociatedFileType;
  return file_type(file) == TENSOR_AXIS_LABELS || file_type(file) == TENSOR_AXIS_SCORE_CALIBRATION;
}

bool holds_labels(Record file) {
  using enum meta::AssociatedFileType;
  return file_type(file) == TENSOR_AXIS_LABELS || file_type(file) == TENSOR_VALUE_LABELS;
}

std::vector<Record> files_in(Record record) {
  std::vector<Record> files;
  add_files(record, files);
  return files;
}

std::set<std::string_view> files_named_in(Record record) {
  std::set<std::string_view> names;
  for (const Record file : files_in(record)) names.insert(file.text("name"));
  return names;
}

}  // namespace shaper
