#include "passes/interface/option_rules.h"

#include "passes/infer/custom_options.h"

namespace shaper {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

std::string objection_to_detection_option(const CustomOptions& options, std::string_view name) {
  const float value = options.real(name).value_or(0);
  if (name == "nms_iou_threshold" && (value <= 0 || value > 1))
    return "must be above 0, and at most 1";
  const bool must_be_positive =
      name.ends_with("_scale") || is_among(name, {"max_detections", "max_classes_per_detection",
                                                  "detections_per_class", "num_classes"});
  return must_be_positive && value <= 0 ? "must be above 0" : "";
}

}  // namespace

std::string objection_to_option(Operator op, std::string_view name) {
  if (op.node().custom_name == "TFLite_Detection_PostProcess")
    return objection_to_detection_option(CustomOptions(op.node()), name);
  if (op.is(OpCode::CUSTOM)) return "";
  const auto value = [&](std::string_view option) { return op.node().options.scalar(option); };
  const bool is_size =
      name.starts_with("stride_") || name.starts_with("dilation_") || name.starts_with("filter_");
  if ((is_size || is_among(name, {"num", "num_splits", "values_count"})) && value(name) < 1)
    return "must be above 0";
  if (name == "radius" && value(name) < 0) return "must not be negative";
  if (op.is(OpCode::RESIZE_BILINEAR) && value("align_corners") != 0 &&
      value("half_pixel_centers") != 0)
    return "leaves both align_corners and half_pixel_centers set, which exclude each other";
  if (is_among(name, {"idx_out_type", "in_data_type", "out_data_type"}))
    return "only repeats the type of a tensor, and cannot change that";
  if (is_among(name, {"output_type", "out_type"}) &&
      !is_index_type(static_cast<TensorType>(value(name))))
    return "must be INT32 or INT64";
  return "";
}

}  // namespace shaper
