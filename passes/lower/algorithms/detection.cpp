// TFLite_Detection_PostProcess: decode a box for each anchor, and suppress those that overlap a
// better one. Its fast form ranks an anchor by its best class. Its regular form ranks each pair of
// a class and an anchor, and suppresses within a class.

#include "ir/tensor/quantization.h"
#include "passes/infer/custom_options.h"
#include "passes/lower/algorithms/boxes.h"
#include "passes/lower/algorithms/ranking.h"

namespace shaper::lower {
namespace {

using enum OpCode;

struct DetectorOptions {
  int64_t detections = 0;
  int64_t classes = 0;
  int64_t classes_per_detection = 0;
  int64_t detections_per_class = 0;
  bool is_regular = false;
  float score_threshold = 0;
  float overlap_threshold = 0;
  std::array<float, 2> shift_scales{};
  std::array<float, 2> size_scales{};
};

DetectorOptions detector_options(const Node& node) {
  constexpr int64_t default_detections_per_class = 100;
  const CustomOptions given(node);
  const auto count = [&](std::string_view name, int64_t otherwise = 0) {
    const int64_t value = given.real(name) ? given.integer(name).value_or(0) : otherwise;
    require(value > 0 && value <= max_size, fmt::format("its {} is not a positive integer", name));
    return value;
  };
  const auto positive = [&](std::string_view name) {
    const float value = given.real(name).value_or(0);
    require(value > 0, fmt::format("its {} is not positive", name));
    return value;
  };
  const bool is_regular = given.real("use_regular_nms").value_or(0) != 0;
  return {.detections = count("max_detections"),
          .classes = count("num_classes"),
          .classes_per_detection = count("max_classes_per_detection"),
          .detections_per_class =
              is_regular ? count("detections_per_class", default_detections_per_class) : 0,
          .is_regular = is_regular,
          .score_threshold = given.real("nms_score_threshold").value_or(0),
          .overlap_threshold = positive("nms_iou_threshold"),
          .shift_scales = {positive("y_scale"), positive("x_scale")},
          .size_scales = {positive("h_scale"), positive("w_scale")}};
}

/// The real numbers of an operand, in one row for each of `count` anchors.
Tensor anchor_rows(Patch& patch, Tensor x, Dim count, Dim columns) {
  require(x.is_float() || Quantization(x.value()).is_per_tensor(),
          "its operands must be FLOAT32, or have one scale each");
  const Tensor reals = x.is_float() ? x : patch.op(DEQUANTIZE, {x});
  const Tensor all = patch.reshape(reals, {element_count(x.shape())});
  return patch.reshape(patch.slice(all, 0, 0, count * columns), {count, columns});
}

/// The least and the greatest corners, each `[2, anchors]`.
std::pair<Tensor, Tensor> decoded_corners(Patch& patch, Operator op,
                                          const DetectorOptions& options) {
  const Dims dims = op.operand(0).dims();
  const auto [shift, growth] =
      column_pairs(patch, anchor_rows(patch, op.operand(0), dims[1], dims[2]));
  const auto [middle, size] = column_pairs(patch, anchor_rows(patch, op.operand(2), dims[1], 4));
  const Tensor steps = patch.op(DIV, {shift, patch.floats({2, 1}, options.shift_scales)});
  const Tensor centre = patch.op(ADD, {patch.op(MUL, {steps, size}), middle});
  const Tensor factor =
      patch.op(EXP, {patch.op(DIV, {growth, patch.floats({2, 1}, options.size_scales)})});
  const Tensor half = patch.op(MUL, {patch.op(MUL, {factor, patch.scalar(0.5F)}), size});
  return {patch.op(SUB, {centre, half}), patch.op(ADD, {centre, half})};
}

/// A row for each pick.
struct Detections {
  Tensor anchors;
  Tensor keys;
  Tensor labels;  ///< The classes that are reported for it.
};

class Detector {
 public:
  /// `scores` is `[anchors, classes]`, without the background.
  Detector(Patch& patch, const DetectorOptions& options, const Boxes& boxes, Tensor scores)
      : patch_(patch),
        options_(options),
        boxes_(boxes),
        scores_(scores),
        limit_(patch.scalar(options.overlap_threshold)) {}

  [[nodiscard]] Detections fast() const {
    Ranking anchors(patch_, keys_of(patch_.reduce(REDUCE_MAX, scores_, {1})));
    const auto picks =
        anchors.take(options_.detections, [&](Tensor place) { suppress(anchors, place); });
    const Tensor rows =
        patch_.gather(scores_, 0, patch_.reshape(picks.places, {options_.detections}));
    Ranking classes(patch_, swap_last_axes(patch_, keys_for(patch_, rows)));
    const Tensor labels = classes.take(std::min(options_.classes_per_detection, options_.classes));
    return {.anchors = picks.places, .keys = picks.keys, .labels = swap_last_axes(patch_, labels)};
  }

  // The kernel suppresses class by class and merges the results by score. Taking the best anchor of
  // the best class each time gives the same, and touches only the classes that are reported.
  [[nodiscard]] Detections regular() const {
    Tensor table = keys_of(scores_);
    Ranking classes(patch_,
                    swap_last_axes(patch_, keys_of(patch_.reduce(REDUCE_MAX, scores_, {0}))));
    Ranking anchors(patch_, patch_.slice(table, 1, 0, 1));
    const Tensor quota = patch_.scalar(static_cast<float>(options_.detections_per_class));
    Tensor counts = patch_.scalar(0.0F);
    Tensors places;
    const auto picks = classes.take(options_.detections, [&](Tensor label) {
      anchors.set_keys(patch_.gather(table, 1, label));
      places.push_back(anchors.best());
      suppress(anchors, places.back());
      const Tensor is_class = classes.is_at(label);
      const Tensor next_key = patch_.gather(anchors.keys(), 0, anchors.best());
      table = where(patch_, swap_last_axes(patch_, is_class), anchors.keys(), table);
      classes.set_keys(where(patch_, is_class, next_key, classes.keys()));
      if (options_.detections_per_class >= options_.detections) return;
      counts = patch_.op(ADD, {counts, patch_.cast(is_class, TensorType::FLOAT32)});
      classes.strike(patch_.op(GREATER_EQUAL, {counts, quota}));
    });
    return {.anchors = stacked(patch_, places), .keys = picks.keys, .labels = picks.places};
  }

 private:
  [[nodiscard]] Tensor keys_of(Tensor scores) const {
    const Tensor threshold = patch_.scalar(options_.score_threshold);
    return where(patch_, patch_.op(GREATER_EQUAL, {scores, threshold}), keys_for(patch_, scores),
                 key_of_none(patch_));
  }

  void suppress(Ranking& anchors, Tensor place) const {
    anchors.strike(patch_.op(GREATER, {boxes_.overlaps(place), limit_}));
    anchors.strike(anchors.is_at(place));
  }

  Patch& patch_;
  const DetectorOptions& options_;
  const Boxes& boxes_;
  Tensor scores_;
  Tensor limit_;
};

/// A result, from `[picks, labels or 1, width]`. The fast form leaves room for each pick's labels,
/// and the regular one has that room at the end. What the kernel leaves unwritten is 0.
Tensor reported(Patch& patch, const DetectorOptions& options, Tensor values, Tensor is_filled) {
  const Tensor rows = where(patch, is_filled, values, patch.scalar(0.0F));
  const int64_t labels = rows.dims()[1].offset();
  if (labels == options.classes_per_detection) return rows;
  Numbers amounts(2 * rows.rank());
  if (options.is_regular) {
    amounts[1] = options.detections * (options.classes_per_detection - 1);
  } else {
    amounts[3] = options.classes_per_detection - labels;
  }
  return padded(patch, rows, amounts);
}

void report_detections(Patch& patch, Operator op, const DetectorOptions& options,
                       const Detections& found, Tensor corners, Tensor scores) {
  const Dims slots = found.labels.dims() + Dims{1};
  const Tensor is_found = patch.op(GREATER, {found.keys, key_of_none(patch)});
  const Tensor labels = patch.cast(patch.reshape(found.labels, slots), TensorType::FLOAT32);
  const Tensor is_filled = patch.reshape(is_found, {slots[0], 1, 1});
  Tensor boxes = patch.gather(corners, 0, found.anchors);
  if (slots[1] != 1)
    boxes = patch.gather(boxes, 1, Numbers(static_cast<size_t>(slots[1].offset())));
  const Tensor rows = patch.gather(scores, 0, patch.reshape(found.anchors, {slots[0]}));
  const Tensor chances = patch.reshape(pick_in_rows(patch, rows, found.labels), slots);
  patch.replace(
      op, {reported(patch, options, boxes, is_filled), reported(patch, options, labels, is_filled),
           reported(patch, options, chances, is_filled), count_flags(patch, is_found)});
}

}  // namespace

void detection_postprocess(Patch& patch, Operator op) {
  // A kernel that lacks only the type is better given its operands in another.
  if (op.node().custom_name != "TFLite_Detection_PostProcess" || !is_for_runtime(patch) ||
      patch.obstacle().kind == Obstacle::Kind::type)
    return;
  require(op.operands().size() == 3 && op.results().size() == 4,
          "it needs three operands and four results");
  require(std::ranges::all_of(op.operands(), [](Tensor x) { return is_static(x.shape()); }),
          "its operands have dynamic shapes");
  const DetectorOptions options = detector_options(op.node());
  const Dims dims = op.operand(1).dims();
  require(dims[1] != 0, "it has no anchors");
  const Tensor scores = patch.slice(anchor_rows(patch, op.operand(1), dims[1], dims[2]), 1,
                                    dims[2] - options.classes, options.classes);
  const auto [low, high] = decoded_corners(patch, op, options);
  const Boxes boxes(patch, low, high);
  const Detector detector(patch, options, boxes, scores);
  const Detections found = options.is_regular ? detector.regular() : detector.fast();
  const Tensor corners = swap_last_axes(patch, patch.concatenate({low, high}, 0));
  report_detections(patch, op, options, found, corners, scores);
}

}  // namespace shaper::lower
