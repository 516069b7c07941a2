#include "passes/analysis/size_measurer.h"

#include "passes/analysis/kinship.h"

namespace shaper {
namespace {

/// A graph whose joins share their operands unfolds to any size.
constexpr size_t most_steps_to_grids = 4096;

class SizeMeasurer {
 public:
  SizeMeasurer(const Module& module, DescribedSizes::Of shapes)
      : module_(module), graph_(module[GraphId(0)]), shapes_(shapes) {}

  DescribedSizes run() {
    if (!graph_.inputs().empty()) sizes_.first_input = dims(port(Side::inputs, 0));
    const Description description = Description::read(module_).value_or(Description{});
    for (const Side side : both_sides) {
      const std::vector<Record>& records = description.ports(side);
      for (size_t i = 0; i < std::min(records.size(), ports_of(graph_, side).size()); ++i)
        measure_port(records[i], side, i);
    }
    const size_t boxes = description.detection_output(raw_detection_names, 0);
    if (!graph_.inputs().empty() && graph_.outputs().size() >= raw_detection_names.size() &&
        boxes < graph_.outputs().size()) {
      measure_image(port(Side::inputs, 0));
      if (!measure_levels(port(Side::outputs, boxes))) sizes_.grids.levels.clear();
    }
    return sizes_;
  }

 private:
  [[nodiscard]] Tensor port(Side side, size_t position) const {
    return {module_, {GraphId(0), ports_of(graph_, side)[position]}};
  }

  [[nodiscard]] Dims dims(Tensor tensor) const {
    Dims all = shapes_ == DescribedSizes::Of::facts
                   ? tensor.dims()
                   : tensor.value().stored.shape().value_or(Dims{});
    std::ranges::replace_if(all, [](Dim size) { return !size.is_number(); }, Dim::unknown());
    return all;
  }

  void measure_port(Record record, Side side, size_t position) {
    const Dims all = dims(port(side, position));
    for (const Record file : record.children("associated_files")) {
      const std::string name(file.text("name"));
      if (is_along_axis(file)) {
        if (!all.empty()) sizes_.classes[name] = all.back().number();
      } else if (holds_labels(file)) {
        if (const auto classes = classes_numbered_by(port(side, position)))
          sizes_.classes[name] = classes->number();
      }
    }
    if (all.size() != 4) return;
    const ImageAxes axes = image_axes(all).value_or(ImageAxes{});
    if (all[axes.height].is_number() && all[axes.width].is_number())
      sizes_.images[{side, position}] = {all[axes.height].offset(), all[axes.width].offset()};
  }

  int64_t grid_size(Tensor tensor, size_t axis) {
    if (const auto number = dims(tensor)[axis].number()) return *number;
    sizes_.has_dynamic_grids = true;
    const std::span<const int32_t> stored = tensor.value().stored.sizes;
    return axis < stored.size() ? stored[axis] : 0;
  }

  /// The image that the layers see, which the model may have resized itself.
  void measure_image(Tensor input) {
    Tensor image = input;
    for (Tensor next = input; next.has_one_reader();) {
      const Operator op(module_, {GraphId(0), next.value().uses[0].node});
      next = op.result();
      if (info(op.code()).family == Family::Resize) {
        image = next;
      } else if (!op.has(Trait::elementwise) && !op.is(OpCode::TRANSPOSE)) {
        break;
      }
    }
    if (const auto axes = image_axes(dims(image)))
      sizes_.grids.image = {grid_size(image, axes->height), grid_size(image, axes->width)};
  }

  /// Goes back from the boxes to the layers that make them.
  bool measure_levels(Tensor boxes) {
    std::vector pending{boxes};
    for (size_t steps = 0; !pending.empty(); ++steps) {
      if (steps == most_steps_to_grids) return false;
      const Tensor tensor = pending.back();
      pending.pop_back();
      const Operator op = tensor.producer();
      const Tensors operands = op.operands();
      if (op.is(OpCode::CONCATENATION)) {
        pending.insert(pending.end(), operands.rbegin(), operands.rend());
      } else if (op.has(Trait::view) || op.has(Trait::elementwise) || op.is(OpCode::TRANSPOSE)) {
        const auto computed = std::ranges::find_if_not(operands, &Tensor::is_plain_constant);
        if (computed == operands.end()) return false;
        pending.push_back(*computed);
      } else if (dims(tensor).size() == 4) {
        sizes_.grids.levels.push_back({.cells = {grid_size(tensor, 1), grid_size(tensor, 2)},
                                       .channels = grid_size(tensor, 3)});
      } else {
        return false;
      }
    }
    return true;
  }

  const Module& module_;
  const Graph& graph_;
  DescribedSizes::Of shapes_;
  DescribedSizes sizes_;
};

}  // namespace

DescribedSizes measure_described_sizes(const Module& module, DescribedSizes::Of shapes) {
  return SizeMeasurer(module, shapes).run();
}

}  // namespace shaper
