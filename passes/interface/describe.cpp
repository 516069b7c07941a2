#include "passes/interface/describe.h"

#include "ir/lookup.h"
#include "ir/support/zip.h"
#include "passes/analysis/kinship.h"
#include "passes/interface/conversions.h"
#include "passes/metadata/attached_files.h"
#include "passes/metadata/label_files.h"

namespace shaper {
namespace {

/// Also says which of a detector's outputs is which, unless it does so already.
Description completed_description(Module& module) {
  Description description = Description::complete(module);
  const auto positions = find_detections(module);
  if (!positions || std::ranges::any_of(description.outputs, [](Record port) {
        return static_cast<bool>(properties_of<meta::BoundingBoxProperties>(port));
      }))
    return description;
  for (size_t which = 0; which < positions->size(); ++which) {
    Record& port = description.outputs[(*positions)[which]];
    port = with_name(module.storage, port, detection_names[which]);
  }
  // Where the left, top, right and bottom lie.
  const std::vector<uint32_t> corners{1, 0, 3, 2};
  Record& boxes = description.outputs[positions->front()];
  boxes = with_properties(module.storage, boxes, module.storage.record([&](Builder& builder) {
    return meta::CreateBoundingBoxPropertiesDirect(builder, &corners,
                                                   meta::BoundingBoxType::BOUNDARIES);
  }));
  return description;
}

Record as_image(Storage& storage, Record port, Dim channels) {
  using enum meta::ColorSpaceType;
  const Record old = properties_of<meta::ImageProperties>(port);
  if (old && old.as<meta::ImageProperties>().color_space() != UNKNOWN) return port;
  const auto colours = static_cast<int64_t>(channels == 1 ? GRAYSCALE : RGB);
  return with_properties(
      storage, port,
      storage.edited(table_type<meta::ImageProperties>(), old, [&](TableWriter& writer) {
        writer.scalar(meta::ImageProperties::VT_COLOR_SPACE, colours);
      }));
}

/// No layer wants pixels that were scaled down twice.
void require_not_normalized(const Module& module, Tensor input, const Normalization& wanted) {
  const auto shrinks = [](const ChannelMap& map) {
    constexpr double least_divisor = 16;
    return std::ranges::all_of(
        map.lines, [](ChannelMap::Line line) { return std::abs(line.factor) * least_divisor < 1; });
  };
  const ChannelMap own = first_arithmetic_on(module, input);
  if (!shrinks(wanted.map()) || !shrinks(own)) return;
  fail(
      "the graph normalises {} itself, as {}\n  hint: --normalize 0/1 states that it takes raw "
      "pixels",
      name_port(module, input, Side::inputs), to_string(Normalization::from(own)));
}

/// The bytes of a UINT8 image cannot stand for numbers far outside its range.
void require_range(const Module& module, Tensor input, const Normalization& normalization) {
  if (input.type() != TensorType::UINT8) return;
  if (!encoding_of(input)) {
    fail("{} has no scale, and so takes raw pixels\n  hint: --normalize 0/1 states that",
         name_port(module, input, Side::inputs));
  }
  // An earlier normalisation may have put another scale in front of the layers' own.
  const Tensors cores = inward_of(module, input, Side::inputs);
  const Tensor held = !cores.empty() && cores[0].type() == TensorType::UINT8 ? cores[0] : input;
  constexpr double brightest = 255;
  constexpr double margin = 64;
  const Normalization implied = implied_normalization(held.value());
  for (const auto [factor, shift] : normalization.map().then(implied.map().inverse()).lines) {
    const auto [least, most] = std::minmax({shift, shift + factor * brightest});
    if (least >= -margin && most <= brightest + margin) continue;
    fail("{} is quantised for pixels that are normalised as {}, and cannot hold {}",
         name_port(module, input, Side::inputs), to_string(implied), to_string(normalization));
  }
}

struct LabelPlace {
  size_t position = 0;
  meta::AssociatedFileType type = meta::AssociatedFileType::TENSOR_AXIS_LABELS;
  Dim classes;
};

std::vector<LabelPlace> label_places(const Module& module, const Description& description,
                                     std::string_view pattern) {
  const GraphId main(0);
  const std::vector<ValueId>& outputs = module[main].outputs();
  const std::vector<ValueId> named = ports_matching(module, main, outputs, pattern);
  if (!pattern.empty() && named.empty())
    fail<BadRequest>("no output is named {}", quote_shortened(pattern));
  const auto detections = find_detections(module);
  std::vector<LabelPlace> places;
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Tensor output(module, {main, outputs[position]});
    if (!pattern.empty() && std::ranges::count(named, output.id()) == 0) continue;
    const bool has_scores =
        !detections && !output.producer().is(OpCode::TOPK_V2) &&
        !properties_of<meta::BoundingBoxProperties>(description.outputs[position]);
    if (const std::optional<Dim> classes = classes_numbered_by(output)) {
      places.push_back({position, meta::AssociatedFileType::TENSOR_VALUE_LABELS, *classes});
    } else if (output.rank() > 0 && (has_scores || !pattern.empty())) {
      places.push_back({.position = position, .classes = output.dims().back()});
    }
  }
  return places;
}

LabelPlace label_place(const Module& module, const Description& description,
                       std::string_view pattern, size_t count) {
  std::vector<LabelPlace> places = label_places(module, description, pattern);
  const auto list = [&] {
    std::vector<std::string> texts;
    for (const LabelPlace& place : places) {
      const Tensor output = port_tensors(module, GraphId(0), Side::outputs)[place.position];
      texts.push_back(fmt::format("{} has {} classes", name_port(module, output, Side::outputs),
                                  to_string(place.classes)));
    }
    return texts.empty() ? "no output has classes" : fmt::to_string(fmt::join(texts, ", and "));
  };
  const auto misfits = [&](const LabelPlace& each) {
    return each.classes != static_cast<int64_t>(count);
  };
  if (std::ranges::all_of(places, misfits)) {
    const auto fits_second_axis = [&](Tensor output) {
      return output.rank() == 4 && output.dims()[1] == static_cast<int64_t>(count);
    };
    fail("{} {} given, but {}{}", counted(count, "label"), count == 1 ? "is" : "are", list(),
         std::ranges::any_of(port_tensors(module, GraphId(0), Side::outputs), fits_second_axis)
             ? "\n  hint: --nchw_to_nhwc_output_shape puts the classes last"
             : "");
  }
  std::erase_if(places, misfits);
  if (places.size() > 1)
    fail<BadRequest>("{}\n  hint: say which the labels are for, as OUTPUT=FILE", list());
  return places[0];
}

/// `labels.txt`, unless that would replace another file than `own`.
std::string label_file_name(const Module& module, const Description& description, size_t position,
                            std::string_view own) {
  std::set<std::string_view> taken;
  if (const auto archive = read_appended_zip(module.trailer.bytes)) {
    for (const ZipFile& file : archive->files) {
      if (file.name != own) taken.insert(file.name);
    }
  }
  for (size_t other = 0; other < description.outputs.size(); ++other) {
    if (other != position) taken.merge(files_named_in(description.outputs[other]));
  }
  std::string name(own.empty() ? "labels.txt" : own);
  for (size_t number = 2; taken.contains(name); ++number)
    name = fmt::format("labels_{}.txt", number);
  return name;
}

}  // namespace

Tensors state_normalization(Module& module, const Normalization& normalization) {
  if (!normalization.is_valid()) {
    fail<BadRequest>(
        "a normalisation has as many means as deviations, all finite and no deviation 0, not {}",
        to_string(normalization));
  }
  Description description = completed_description(module);
  const Tensors inputs = port_tensors(module, GraphId(0), Side::inputs);
  Tensors images;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Tensor input = inputs[position];
    const std::optional<ImageAxes> axes = image_axes(input.shape());
    if (!axes) continue;
    const Dim channels = input.dims()[axes->channels];
    if (normalization.mean.size() > 1 && channels != std::ssize(normalization.mean)) {
      fail("{} means are given, but {} has {}", normalization.mean.size(),
           name_port(module, input, Side::inputs),
           counted(static_cast<size_t>(channels.offset()), "channel"));
    }
    require_not_normalized(module, input, normalization);
    if (!normalization.is_raw()) require_range(module, input, normalization);
    Record& port = description.inputs[position];
    port = as_image(module.storage, port, channels);
    port = with_normalization(module.storage, port, normalization);
    images.push_back(input);
  }
  if (images.empty()) {
    fail("no input is an image, of rank 4 with 1, 3 or 4 channels{}",
         list_inputs(module, GraphId(0)));
  }
  description.store(module);
  return images;
}

void attach_labels(Module& module, std::string_view output,
                   const std::vector<std::string>& labels) {
  Description description = completed_description(module);
  const LabelPlace place = label_place(module, description, output, labels.size());
  Record& port = description.outputs[place.position];
  // The first holds the labels, and any others their translations.
  std::vector<Record> files = port.children("associated_files");
  auto first = std::ranges::find_if(files, holds_labels);
  if (first == files.end()) first = files.emplace(first);
  const std::string name =
      label_file_name(module, description, place.position, first->text("name"));
  *first = module.storage.record([&](Builder& builder) {
    return meta::CreateAssociatedFileDirect(builder, name.c_str(), nullptr, place.type);
  });
  port = module.storage.edited(*port.type(), port, [&](TableWriter& writer) {
    writer.children(meta::TensorMetadata::VT_ASSOCIATED_FILES, files);
  });
  attach_file(module, name, label_file(labels));
  description.store(module);
}

void name_all_ports(Module& module) { Description::complete(module).store(module); }

void store_named_files(Module& module) {
  const std::optional<Description> description = Description::read(module);
  const std::optional<ZipArchive> archive = read_appended_zip(module.trailer.bytes);
  if (!description || !archive) return;
  const std::set<std::string_view> named = files_named_in(description->model);
  for (const ZipFile& file : archive->files) {
    if (file.is_compressed() && named.contains(file.name))
      attach_file(module, file.name, file.contents());
  }
}

}  // namespace shaper
