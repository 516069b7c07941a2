#include "exporters/reports/sections.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

namespace meta = schema::metadata;

std::string spell_content(Record properties) {
  if (properties.is<meta::ImageProperties>()) {
    const auto colours = properties.as<meta::ImageProperties>().color_space();
    if (colours == meta::ColorSpaceType::GRAYSCALE) return "grey image";
    return colours == meta::ColorSpaceType::RGB ? "RGB image" : "image";
  }
  if (properties.is<meta::AudioProperties>())
    return fmt::format("audio at {} Hz", properties.scalar("sample_rate"));
  return properties.is<meta::BoundingBoxProperties>() ? "boxes" : "";
}

std::string spell_unit(Record options) {
  if (options.is<meta::NormalizationOptions>()) {
    const auto& normalization = options.as<meta::NormalizationOptions>();
    return fmt::format("normalisation {}/{}", fmt::join(items(normalization.mean()), ","),
                       fmt::join(items(normalization.std()), ","));
  }
  if (options.is<meta::ScoreThresholdingOptions>()) {
    return fmt::format("threshold {}",
                       options.as<meta::ScoreThresholdingOptions>().global_score_threshold());
  }
  if (options.is<meta::ScoreCalibrationOptions>()) return "calibrated";
  return options ? "tokenizer" : "";
}

std::string spell_description(Record port) {
  std::vector items{spell_content(port.child("content").child("content_properties"))};
  for (const Record unit : port.children("process_units"))
    items.push_back(spell_unit(unit.child("options")));
  for (const Record file : port.children("associated_files")) {
    using enum meta::AssociatedFileType;
    const auto type = file.as<meta::AssociatedFile>().type();
    const bool holds_labels = type == TENSOR_AXIS_LABELS || type == TENSOR_VALUE_LABELS;
    items.push_back((holds_labels ? "labels " : "file ") + quote_shortened(file.text("name")));
  }
  std::erase(items, "");
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

Sections metadata_sections(const MetadataFindings& metadata) {
  Rows rows;
  if (!metadata.problem.empty()) rows.emplace_back(metadata.problem, "");
  for (const char* field : {"name", "version", "author"}) {
    if (const std::string_view text = metadata.model.text(field); !text.empty())
      rows.emplace_back(field, quote_shortened(text));
  }
  for (const Record graph : metadata.model.children("subgraph_metadata")) {
    for (const std::string side : {"input", "output"}) {
      for (const Record port : graph.children(side + "_tensor_metadata"))
        rows.emplace_back(side + " " + quote_shortened(port.text("name")), spell_description(port));
    }
  }
  if (const Record decoding = metadata.detector.child("tensors_decoding_options"))
    rows.emplace_back("anchors", std::to_string(decoding.scalar("num_boxes")));
  Rows files;
  for (const auto& [name, bytes] : metadata.files)
    files.emplace_back(escaped(name), spell_bytes(bytes));
  return {{"Metadata", std::move(rows), Section::Kind::sentences},
          {"Attached files", std::move(files)}};
}

}  // namespace shaper
