#include "passes/metadata/port_descriptions.h"

#include "passes/metadata/attached_files.h"
#include "passes/metadata/described_sizes.h"

namespace shaper {
namespace {

using Values = Kinship::Values;
using PortTable = meta::TensorMetadata;
using GraphTable = meta::SubGraphMetadata;

/// The fields of a subgraph's record that are about all of its inputs, or all of its outputs.
struct JointFields {
  const Field& units;
  const Field& groups;
};

JointFields joint_fields(Side side) {
  const TableType& type = table_type<GraphTable>();
  if (side == Side::inputs)
    return {type.field(GraphTable::VT_INPUT_PROCESS_UNITS),
            type.field(GraphTable::VT_INPUT_TENSOR_GROUPS)};
  return {type.field(GraphTable::VT_OUTPUT_PROCESS_UNITS),
          type.field(GraphTable::VT_OUTPUT_TENSOR_GROUPS)};
}

bool are_unchanged(size_t old_count, std::span<const PortHistory> ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const Kinship& kinship = ports[i].kinship;
    if (ports[i].old_position != i || kinship.values != Values::same || !kinship.has_same_axes ||
        is_informative(ports[i].own))
      return false;
  }
  return ports.size() == old_count;
}

class PortFollower {
 public:
  PortFollower(Module& module, Description description, Side side, const std::vector<ValueId>& old,
               std::span<const PortHistory> ports)
      : module_(module),
        storage_(module.storage),
        all_(std::move(description)),
        side_(side),
        old_(old),
        ports_(ports) {}

  void run(const Listener& listener) {
    if (side_ == Side::outputs) {
      name_detections();
      follow_decoding(listener);
    }
    std::vector<Record> records;
    for (const PortHistory& port : ports_) {
      records.push_back(record_for(port));
      names_.insert(records.back().text("name"));
    }
    all_.ports(side_) = std::move(records);
    follow_joint_fields();
    all_.store(module_);
  }

 private:
  Record edited(Record port, const std::function<void(TableWriter&)>& change) {
    return storage_.edited(table_type<PortTable>(), port, change);
  }

  /// Whether the model still has the very numbers of an old port.
  [[nodiscard]] bool stays(size_t position) const {
    return std::ranges::any_of(ports_, [&](const PortHistory& port) {
      return port.old_position == position && port.kinship.values <= Values::reencoded;
    });
  }

  [[nodiscard]] bool all_stay() const {
    return std::ranges::all_of(std::views::iota(size_t{0}, old_.size()),
                               [&](size_t position) { return stays(position); });
  }

  /// A detector whose outputs MediaPipe has taken by their order needs names for another order.
  void name_detections() {
    std::span<const std::string_view> names = detection_names;
    if (old_.size() == raw_detection_names.size()) names = raw_detection_names;
    const auto is_in_order = [&](const PortHistory& port) {
      return port.old_position == static_cast<size_t>(&port - ports_.data());
    };
    if (old_.size() != names.size() || ports_.size() != names.size() || !all_stay() ||
        std::ranges::all_of(ports_, is_in_order) ||
        !properties_of<meta::BoundingBoxProperties>(all_.outputs[all_.detection_output(names, 0)]))
      return;
    std::vector<Record> outputs = all_.outputs;
    for (size_t which = 0; which < names.size(); ++which) {
      Record& port = outputs[all_.detection_output(names, which)];
      port = with_name(storage_, port, names[which]);
    }
    all_.outputs = std::move(outputs);
  }

  /// What MediaPipe is told to do with the outputs holds only for those.
  void follow_decoding(const Listener& listener) {
    if (all_stay()) return;
    if (all_.custom_options(module_, detector_entry)) {
      all_.set_custom_options(storage_, detector_entry, {});
      listener.warn("the metadata loses its anchors, which were for the old outputs");
    }
    const Record options = all_.custom_options(module_, segmenter_entry);
    if (!options || stays(old_.size() - 1)) return;
    all_.set_custom_options(storage_, segmenter_entry,
                            storage_.edited(*options.type(), options, [](TableWriter& writer) {
                              writer.omit({meta::ImageSegmenterOptions::VT_ACTIVATION});
                            }));
  }

  Record record_for(const PortHistory& port) {
    if (is_informative(port.own)) return port.own;
    const std::string_view own_name = module_.directory().port_name(port.tensor.ref());
    if (!port.old_position) return port.own ? port.own : bare_port(storage_, own_name);
    const auto [values, has_same_axes, map] = port.kinship;
    Record record = all_.ports(side_)[*port.old_position];
    if (values >= Values::rescored) {
      record = with_other_scores(record, values);
      if (record.children("associated_files").empty()) return bare_port(storage_, own_name);
    }
    if (!has_same_axes) record = with_other_axes(record);
    if (values == Values::same && !has_same_axes) check_last_axis(record, port);
    if (values == Values::same) return record;
    if (side_ == Side::inputs) record = with_other_pixels(record, port);
    const bool is_second = std::ranges::any_of(ports_, [&](const PortHistory& other) {
      return other.old_position == port.old_position &&
             (other.kinship.values == Values::same || &other < &port);
    });
    if (is_second) record = with_name(storage_, record, own_name);
    return edited(record, [](TableWriter& writer) { writer.omit({PortTable::VT_STATS}); });
  }

  void check_last_axis(Record record, const PortHistory& port) const {
    const Dims old = Tensor(module_, {GraphId(0), old_[*port.old_position]}).dims();
    for (const Record file : record.children("associated_files")) {
      if (is_along_axis(file) && !old.empty())
        require_same_classes(module_, file.text("name"), old.back().number(),
                             port.tensor.dims().back().number());
    }
  }

  Record with_other_axes(Record port) {
    Record image = properties_of<meta::ImageProperties>(port);
    if (image) {
      image = storage_.edited(*image.type(), image, [](TableWriter& writer) {
        writer.omit({meta::ImageProperties::VT_DEFAULT_SIZE});
      });
    }
    return edited(with_properties(storage_, port, image),
                  [](TableWriter& writer) { writer.omit({PortTable::VT_DIMENSION_NAMES}); });
  }

  Record with_other_pixels(Record record, const PortHistory& port) {
    const Value& old = module_[GraphId(0)][old_[*port.old_position]];
    const std::optional<Normalization> before = effective_normalization(record, old);
    if (!before) return record;
    // What a join puts behind an input of bytes is the normalisation that the user wants.
    const bool is_raw = port.kinship.values == Values::scaled &&
                        known_type(port.tensor.value()) == TensorType::UINT8;
    return with_normalization(storage_, record,
                              is_raw ? implied_normalization(port.tensor.value())
                                     : Normalization::from(before->map().then(port.kinship.map)));
  }

  /// The labels stay. A calibration or a threshold was for the old scores.
  Record with_other_scores(Record port, Values values) {
    using enum meta::AssociatedFileType;
    const auto old = values == Values::class_scores ? TENSOR_VALUE_LABELS : TENSOR_AXIS_LABELS;
    const auto now = values == Values::class_numbers ? TENSOR_VALUE_LABELS : TENSOR_AXIS_LABELS;
    std::vector<Record> labels;
    for (const Record file : port.children("associated_files")) {
      if (file_type(file) != old) continue;
      labels.push_back(storage_.edited(*file.type(), file, [&](TableWriter& writer) {
        writer.scalar(meta::AssociatedFile::VT_TYPE, static_cast<int64_t>(now));
      }));
    }
    return edited(port, [&](TableWriter& writer) {
      writer.omit({PortTable::VT_DESCRIPTION, PortTable::VT_PROCESS_UNITS});
      writer.children(PortTable::VT_ASSOCIATED_FILES, labels);
    });
  }

  void follow_joint_fields() {
    const JointFields fields = joint_fields(side_);
    Record& graph = all_.graphs[0];
    std::vector<Record> groups = graph.children(fields.groups);
    std::erase_if(groups, [&](Record group) {
      const Field& members = group.type()->field(meta::TensorGroup::VT_TENSOR_NAMES);
      return !std::ranges::all_of(group.texts(members),
                                  [&](std::string_view name) { return names_.contains(name); });
    });
    graph = storage_.edited(table_type<GraphTable>(), graph, [&](TableWriter& writer) {
      writer.children(fields.groups.slot, groups);
      // These work on all ports together, as a tokenizer does.
      if (!all_stay()) writer.omit({fields.units.slot});
    });
  }

  Module& module_;
  Storage& storage_;
  Description all_;
  Side side_;
  const std::vector<ValueId>& old_;
  std::span<const PortHistory> ports_;
  std::set<std::string_view> names_;
};

void warn_of_lost_files(Record before, Record after, const Listener& listener) {
  const std::set<std::string_view> kept = files_named_in(after);
  for (const std::string_view name : files_named_in(before)) {
    if (kept.contains(name)) continue;
    listener.warn(fmt::format("{} fits no input or output any more, and only stays attached",
                              quote_shortened(name)));
  }
}

}  // namespace

void follow_port_descriptions(Module& module, Side side, const std::vector<ValueId>& old,
                              std::span<const PortHistory> ports, const Listener& listener) {
  if (are_unchanged(old.size(), ports)) return;
  const bool brings_records = std::ranges::any_of(ports, is_informative, &PortHistory::own);
  const auto before = brings_records ? Description::complete(module) : Description::read(module);
  if (!before || (before->ports(side).empty() && !brings_records)) return;
  before->require_all_ports(module, side);
  PortFollower(module, *before, side, old, ports).run(listener);
  warn_of_lost_files(before->model, Description::read(module)->model, listener);
}

void adopt_descriptions(Module& module, Side side, std::span<const PortHistory> ports,
                        const Module& part) {
  if (std::ranges::none_of(ports, is_informative, &PortHistory::own)) return;
  const Description theirs = *Description::read(part);
  Description ours = *Description::read(module);
  std::set<std::string_view> files;
  std::set<std::string_view> in_use;
  for (const Side each : both_sides) {
    for (size_t i = 0; i < ours.ports(each).size(); ++i)
      (each == side && ports[i].own ? files : in_use).merge(files_named_in(ours.ports(each)[i]));
  }
  const auto has_record = [](const PortHistory& port) { return static_cast<bool>(port.own); };
  if (ports.size() == theirs.ports(side).size() && std::ranges::all_of(ports, has_record)) {
    const JointFields fields = joint_fields(side);
    const std::vector<Record> units = theirs.graphs[0].children(fields.units);
    for (const Record unit : units) files.merge(files_named_in(unit));
    ours.graphs[0] =
        module.storage.edited(table_type<GraphTable>(), ours.graphs[0], [&](TableWriter& writer) {
          writer.children(fields.units.slot, units);
          writer.children(fields.groups.slot, theirs.graphs[0].children(fields.groups));
        });
    for (const std::string_view name : {detector_entry, segmenter_entry}) {
      if (side == Side::outputs)
        ours.set_custom_options(module.storage, name, theirs.custom_options(part, name));
    }
    ours.store(module);
  }
  for (const std::string_view name : files) {
    const std::optional<std::string> contents = read_attached_file(part, name);
    if (!contents || contents == read_attached_file(module, name)) continue;
    if (in_use.contains(name))
      refuse_for_description(fmt::format("both models have a file {}", quote_shortened(name)));
    attach_file(module, name, *contents);
  }
}

}  // namespace shaper
