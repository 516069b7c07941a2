#include "passes/target/mediapipe_breaches.h"

#include <charconv>

#include "ir/lookup.h"
#include "ir/support/zip.h"
#include "passes/analysis/kinship.h"
#include "passes/analysis/size_measurer.h"
#include "passes/metadata/label_files.h"

namespace shaper::mediapipe {
namespace {

using enum TensorType;

constexpr std::array<int, 3> newest_parser{1, 5, 0};

bool is_too_new(std::string_view version) {
  std::array<int, 3> numbers{};
  const char* next = version.data();
  const char* end = next + version.size();
  for (int& number : numbers) {
    next = std::from_chars(next, end, number).ptr;
    if (next != end) ++next;
  }
  return numbers > newest_parser;
}

Tensor first_input(const Module& module) {
  const std::vector<ValueId>& inputs = module[GraphId(0)].inputs();
  return inputs.empty() ? Tensor{} : Tensor(module, {GraphId(0), inputs[0]});
}

class Inspector {
 public:
  explicit Inspector(const Module& module) : module_(module), graph_(module[GraphId(0)]) {}

  Breaches run(Place place) {
    try {
      description_ = Description::read(module_).value_or(Description{});
      check_metadata();
    } catch (const Fault&) {
      add("damage", "cannot read its metadata or an attached file", "add --drop_metadata");
    }
    if (takes_image(place)) {
      check_image();
      check_outputs();
    }
    return std::move(found_);
  }

 private:
  void add(std::string rule, std::string reason, std::string advice) {
    found_.push_back({std::move(rule), std::move(reason), std::move(advice)});
  }

  [[nodiscard]] Record input_record() const {
    return description_.inputs.empty() ? Record{} : description_.inputs[0];
  }

  [[nodiscard]] bool takes_image(Place place) const {
    const Tensor input = first_input(module_);
    if (properties_of<meta::ImageProperties>(input_record())) return true;
    if (place == Place::in_bundle) return graph_.inputs().size() == 1 && image_axes(input.shape());
    const bool has_tokenizer = !description_.graphs.empty() &&
                               !description_.graphs[0].children("input_process_units").empty();
    return input.type() != STRING && !has_tokenizer &&
           !properties_of<meta::AudioProperties>(input_record()) &&
           !unit_of<meta::RegexTokenizerOptions>(input_record());
  }

  void check_metadata() {
    if (!description_.model) return;
    if (const std::string_view version = description_.model.text("min_parser_version");
        is_too_new(version))
      add("version", "reads no metadata of version " + quote(version), "add --drop_metadata");
    const std::optional<ZipArchive> archive = read_appended_zip(module_.trailer.bytes);
    for (const Record named : files_in(description_.model)) {
      if (file_type(named) <= meta::AssociatedFileType::DESCRIPTIONS) continue;
      const std::string_view name = named.text("name");
      const ZipFile* file = archive ? archive->find(name) : nullptr;
      if (file == nullptr) {
        add("file", fmt::format("misses the attached file {}", quote_shortened(name)),
            "--labels attaches labels");
      } else if (file->is_compressed()) {
        add(compression_rule,
            fmt::format("reads no compressed file, as {} is", quote_shortened(name)),
            "--target mediapipe unpacks it");
      }
    }
    if (description_.outputs.size() != graph_.outputs().size()) {
      return add(
          "count",
          fmt::format("needs metadata for each of {}, and it has {}",
                      counted(graph_.outputs().size(), "output"), description_.outputs.size()),
          "--drop_metadata with --normalize and --labels writes it anew");
    }
    if (!std::ranges::all_of(description_.outputs, has_name))
      add(names_rule, "crashes on an output's entry without a name", "--target mediapipe adds one");
    for (size_t position = 0; archive && position < graph_.outputs().size(); ++position)
      check_classes(*archive, position);
    check_anchors();
  }

  void check_classes(const ZipArchive& archive, size_t position) {
    const ValueRef output{GraphId(0), graph_.outputs()[position]};
    const Dims dims = Tensor(module_, output).dims();
    // A segmenter takes any number.
    if (dims.empty() || !dims.back().is_number() || !is_row(dims)) return;
    for (const Record named : description_.outputs[position].children("associated_files")) {
      const ZipFile* file = archive.find(named.text("name"));
      if (file == nullptr || !is_along_axis(named)) continue;
      const size_t lines =
          (holds_labels(named) ? count_labels : count_calibrations)(file->contents());
      if (std::cmp_equal(lines, dims.back().offset())) continue;
      add("classes",
          fmt::format("needs a line for each of the {} classes of output {}, and {} has {}",
                      dims.back().offset(), describe_port(module_, output),
                      quote_shortened(file->name), lines),
          holds_labels(named) ? "--labels attaches labels" : "correct that file");
    }
  }

  void check_anchors() {
    const Record options = description_.custom_options(module_, detector_entry);
    if (!options || graph_.outputs().size() != raw_detection_names.size()) return;
    const size_t position = description_.detection_output(raw_detection_names, 0);
    const Dims dims = Tensor(module_, {GraphId(0), graph_.outputs()[position]}).dims();
    const int64_t anchors = options.child("tensors_decoding_options").scalar("num_boxes");
    if (dims.size() != 3 || !dims[1].is_number() || dims[1] == anchors) return;
    add("anchors",
        fmt::format("needs an anchor for each of {} boxes, and the metadata has {}",
                    dims[1].offset(), anchors),
        "--resize the model that they were made for");
  }

  /// One score for each class.
  static bool is_row(const Dims& dims) {
    return std::ranges::all_of(part(dims, 0, dims.size() - 1),
                               [](Dim size) { return size == 1 || !size.is_number(); });
  }

  void check_image() {
    if (graph_.inputs().size() != 1) {
      add("inputs", fmt::format("takes one input, not {}", graph_.inputs().size()),
          "--freeze_input turns the others into constants");
    }
    const Tensor input = first_input(module_);
    if (!input) return;
    check_image_shape(input);
    if (!input.is_float() && input.type() != UINT8) {
      add("type", fmt::format("takes an image of FLOAT32 or UINT8, not {}", name_of(input.type())),
          "add --input_type uint8 or float32");
    }
    const std::optional<Normalization> stated = stated_normalization(input_record());
    if (stated ? !stated->is_valid() || (stated->mean.size() != 1 && stated->mean.size() != 3)
               : input.is_float()) {
      add("normalisation", "needs a normalisation for its image",
          "add --normalize MEAN/STD, as in 127.5/127.5");
    } else if (stated && !stated->is_uniform()) {
      add(channels_rule, "takes no normalisation that differs by channel",
          "--target mediapipe moves it into the graph");
    }
    check_image_entry();
  }

  void check_image_entry() {
    using enum meta::ColorSpaceType;
    const Record image = properties_of<meta::ImageProperties>(input_record());
    const auto colours = image ? image.as<meta::ImageProperties>().color_space() : UNKNOWN;
    const auto normalizes = [](Record unit) {
      return unit.child("options").is<meta::NormalizationOptions>();
    };
    if (colours == GRAYSCALE) {
      add("colours", "takes only RGB images", "--prepend a part that converts them");
    } else if ((colours != RGB && input_record().child("content").child("content_properties")) ||
               std::ranges::count_if(input_record().children("process_units"), normalizes) > 1) {
      add("entry", "needs its input described as an RGB image, with one normalisation",
          "--normalize writes that");
    }
  }

  void check_image_shape(Tensor input) {
    const std::optional<ImageAxes> axes = image_axes(input.shape());
    const std::string wanted =
        "takes an image as [1,height,width,3], not " + to_string(input.shape());
    if (!axes || input.dims()[axes->channels] != 3)
      return add("shape", wanted, "--prepend a part that makes the input from one");
    if (axes->channels != 3) add("layout", wanted, "add --nchw_to_nhwc_input_shape");
    // It goes by the stored numbers of dynamic sizes.
    const auto stored = ShapeFields(input.dims(), input.value().stored).sizes;
    if (stored[0] != 1)
      add("batch", fmt::format("takes a batch of 1, not {}", stored[0]), "add --rebatch 1");
    if (std::ranges::any_of(std::array{axes->height, axes->width}, [&](size_t axis) {
          return !input.dims()[axis].is_number() && stored[axis] <= 1;
        }))
      add("size", "would shrink an image of dynamic size to one pixel", "add --input_shapes");
  }

  void check_outputs() {
    if (module_.graphs.size() > 1) {
      add("subgraphs", fmt::format("takes one subgraph, not {}", module_.graphs.size()),
          module_.signatures.size() > 1 ? "add --keep_signatures"
                                        : "export the model without loops and branches");
    }
    const Tensors outputs = port_tensors(module_, GraphId(0), Side::outputs);
    check_output_types(outputs);
    if (outputs.size() == 1 && has_channels_first(outputs[0])) {
      add("mask", "takes a mask as [1,height,width,classes], not " + to_string(outputs[0].shape()),
          "add --nchw_to_nhwc_output_shape");
    }
    const bool has_boxes = std::ranges::any_of(description_.outputs, [](Record port) {
      return static_cast<bool>(properties_of<meta::BoundingBoxProperties>(port));
    });
    const bool has_anchors = outputs.size() == raw_detection_names.size() &&
                             description_.custom_options(module_, detector_entry);
    if (find_detections(module_) && !has_boxes)
      add("boxes", "needs metadata that describes the boxes", "--labels or --normalize writes it");
    if (has_boxes && !has_anchors && outputs.size() != detection_names.size()) {
      add("detections", "needs a detector's four outputs, or its two with their anchors",
          "keep the outputs that it had");
    }
  }

  void check_output_types(const Tensors& outputs) {
    std::set<TensorType> types;
    for (const Tensor output : outputs) types.insert(output.type());
    const bool are_masks = std::ranges::all_of(
        outputs, [](Tensor output) { return output.rank() == 4 && !is_row(output.dims()); });
    const bool needs_floats = has_anchors_in_code(module_);
    for (const TensorType type : types) {
      if (type == FLOAT32 || type == BOOL || (type == UINT8 && !needs_floats) ||
          (type == INT8 && are_masks))
        continue;
      add("outputs",
          fmt::format("takes outputs of FLOAT32{}, not {}", needs_floats ? "" : " or UINT8",
                      name_of(type)),
          type == INT8 || type == UINT8 || type == INT16
              ? "add --output_type float32"
              : "return the scores, with --change_outputs");
    }
    if (!are_masks && types.contains(FLOAT32) && types.contains(UINT8))
      add("mixture", "takes outputs of one type", "add --output_type float32");
  }

  /// Whether its last two axes have the image's proportions, and the two before do not.
  [[nodiscard]] bool has_channels_first(Tensor mask) const {
    const Tensor input = first_input(module_);
    const std::optional<ImageAxes> axes = image_axes(input.shape());
    if (!axes || mask.rank() != 4 || is_row(mask.dims())) return false;
    const auto is_like_image = [&](size_t rows) {
      return mask.dims()[rows] * input.dims()[axes->width] ==
             mask.dims()[rows + 1] * input.dims()[axes->height];
    };
    return is_like_image(2) && !is_like_image(1);
  }

  const Module& module_;
  const Graph& graph_;
  Description description_;
  Breaches found_;
};

}  // namespace

Breaches find_breaches(const Module& module, Place place) { return Inspector(module).run(place); }

bool has_anchors_in_code(const Module& module) {
  const GraphId main(0);
  const std::vector<ValueId>& outputs = module[main].outputs();
  if (outputs.size() != 2 || !image_axes(first_input(module).shape())) return false;
  const Dims boxes = Tensor(module, {main, outputs[0]}).dims();
  const Dims scores = Tensor(module, {main, outputs[1]}).dims();
  if (boxes.size() != 3 || scores.size() != 3 || boxes[1] != scores[1]) return false;
  try {
    return !Description::read(module)
                .value_or(Description{})
                .custom_options(module, detector_entry);
  } catch (const Fault&) {
    return false;
  }
}

Breaches find_harmful_changes(const Module& before, const Module& now) {
  if (!has_anchors_in_code(before) || find_detections(now)) return {};
  const auto boxes = [](const Module& module) {
    const Dims dims = Tensor(module, {GraphId(0), module[GraphId(0)].outputs()[0]}).dims();
    return std::pair(dims[1].number(), dims[2].number());
  };
  const auto grids = [](const Module& module) {
    return measure_described_sizes(module, DescribedSizes::Of::facts).grids;
  };
  if (has_anchors_in_code(now) && boxes(before) == boxes(now) && grids(before) == grids(now))
    return {};
  return {{.rule = "anchors in code",
           .reason = "makes this detector's anchors in code, for the size and outputs that it had",
           .advice = "keep those"}};
}

}  // namespace shaper::mediapipe
