#pragma once

// `TFLITE_METADATA`, which describes each input and output of the first subgraph by its position.
// Its tables are in res/schemas/metadata.fbs.

#include <optional>
#include <set>
#include <vector>

#include "ir/handles.h"

namespace shaper {

namespace meta = schema::metadata;

inline constexpr std::string_view description_name = "TFLITE_METADATA";
/// Entries of `Description::custom`.
inline constexpr std::string_view detector_entry = "DETECTOR_METADATA";
inline constexpr std::string_view segmenter_entry = "SEGMENTER_METADATA";

/// What MediaPipe's detector calls the outputs of a model that suppresses boxes itself, and of one
/// that does not. If a name is missing, it takes them in this order.
inline constexpr std::array<std::string_view, 4> detection_names{"location", "category", "score",
                                                                 "number of detections"};
inline constexpr std::array<std::string_view, 2> raw_detection_names{"location", "score"};

enum class Side : uint8_t { inputs, outputs };
inline constexpr std::array both_sides{Side::inputs, Side::outputs};

const std::vector<ValueId>& ports_of(const Graph& graph, Side side);
Tensors port_tensors(const Module& module, GraphId graph, Side side);
/// `input` or `output`.
std::string_view noun_for(Side side);

/// The records of a model's metadata, taken apart so that they can be replaced one by one.
struct Description {
  Record model;
  std::vector<Record> graphs;  ///< Only the first has a meaning.
  /// These three overrule the lists in the first of `graphs`. A model may describe no port.
  std::vector<Record> inputs;
  std::vector<Record> outputs;
  std::vector<Record> custom;

  /// Nothing if the model has none. Refuses one that is damaged or has unknown fields.
  static std::optional<Description> read(const Module& module);
  /// Likewise, and makes up what is missing, so that each port has a record with a name.
  static Description complete(Module& module);
  void store(Module& module) const;

  std::vector<Record>& ports(Side side) { return side == Side::inputs ? inputs : outputs; }
  [[nodiscard]] const std::vector<Record>& ports(Side side) const {
    return side == Side::inputs ? inputs : outputs;
  }
  /// Refuses a list that has another length than the model's, unless it is empty.
  void require_all_ports(const Module& module, Side side) const;
  /// The position of the output that MediaPipe's detector takes for this one of `names`.
  [[nodiscard]] size_t detection_output(std::span<const std::string_view> names,
                                        size_t which) const;

  /// The flatbuffer in one of `custom`; absent without such an entry.
  [[nodiscard]] Record custom_options(const Module& module, std::string_view name) const;
  /// Absent options drop the entry.
  void set_custom_options(Storage& storage, std::string_view name, Record options);
};

/// For an edit that would leave the metadata false.
[[noreturn]] void refuse_for_description(std::string_view reason, std::string_view hint = {});

/// A port's record with nothing but a name.
Record bare_port(Storage& storage, std::string_view name);
Record with_name(Storage& storage, Record port, std::string_view name);
/// An empty one counts.
bool has_name(Record port);
/// Whether a port's record says anything that a program could use.
bool is_informative(Record port);

/// Of a port's content; absent unless it is of this kind.
template <class Properties>
Record properties_of(Record port) {
  const Record properties = port.child("content").child("content_properties");
  return properties.is<Properties>() ? properties : Record{};
}
/// The port with these as all that it says of its content.
Record with_properties(Storage& storage, Record port, Record properties);

/// The options of a port's first process unit of this kind; absent if there is none.
template <class Options>
Record unit_of(Record port) {
  for (const Record unit : port.children("process_units")) {
    if (const Record options = unit.child("options"); options.is<Options>()) return options;
  }
  return {};
}

inline meta::AssociatedFileType file_type(Record file) {
  return file.as<meta::AssociatedFile>().type();
}
/// Whether a file has a line for each place along the last axis.
bool is_along_axis(Record file);
bool holds_labels(Record file);
/// The attached files that a record names, at any depth.
std::vector<Record> files_in(Record record);
std::set<std::string_view> files_named_in(Record record);

}  // namespace shaper
