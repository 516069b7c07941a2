#include "passes/analysis/kinship.h"

#include <cmath>
#include <set>

#include "passes/analysis/axes/axis_map.h"
#include "passes/analysis/movement.h"
#include "passes/evaluate/real_encoding.h"
#include "passes/infer/custom_options.h"

namespace shaper {
namespace {

using enum OpCode;
using Values = Kinship::Values;

/// A head is short. Beyond this many tensors, a relation is of no use to metadata.
constexpr size_t most_ancestors = 256;

bool only_reencodes(Operator op) {
  const bool widens = op.is(CAST) && op.result().is_float() && !op.operand(0).is_quantized();
  return op.is(QUANTIZE) || op.is(DEQUANTIZE) || widens;
}

bool is_resize(Operator op) { return op && info(op.code()).family == Family::Resize; }

struct Ancestor {
  Tensor tensor;
  Kinship kinship;  ///< Of the tensor that was asked about, to this one.
};

struct ClassAxis {
  Tensor tensor;
  size_t axis = 0;
};

/// Looks through the constants that a lowering puts behind the last class.
Tensor without_filler(Tensor scores) {
  const Tensor filled = is_reshape(scores.producer()) ? scores.producer().operand(0) : scores;
  const Operator op = filled.producer(CONCATENATION);
  const bool fills = op.node().operands.size() == 2 && op.operand(1).is_plain_constant() &&
                     filled.dims().back() == scores.dims().back() &&
                     op.operand(0).dims().back() != scores.dims().back();
  return fills ? op.operand(0) : scores;
}

/// The scores whose places a tensor holds, also after some of those places were picked.
std::optional<ClassAxis> chosen_among(Tensor numbers) {
  Operator op = numbers.producer();
  while (op.is(CAST) || op.is(GATHER) || is_slice(op) || is_reshape_or_transpose(op)) {
    numbers = op.operand(0);
    op = numbers.producer();
  }
  const Tensor scores = op.operand(0);
  if (scores.rank() == 0) return std::nullopt;
  if (op.is(TOPK_V2) && numbers == op.result(1))
    return ClassAxis{without_filler(scores), without_filler(scores).rank() - 1};
  const auto axis = op.is(ARG_MAX) || op.is(ARG_MIN) ? op.operand(1).numbers() : std::nullopt;
  if (!axis || axis->size() != 1) return std::nullopt;
  const auto rank = static_cast<int64_t>(scores.rank());
  return ClassAxis{scores, static_cast<size_t>((axis->front() + rank) % rank)};
}

/// The operands that have the class axis of an operator's result.
std::vector<ClassAxis> class_operands(const ClassAxis& result) {
  const Operator op = result.tensor.producer();
  std::vector<ClassAxis> found;
  if (!op || op[Role::filter] || op[Role::weights]) return found;
  const axes::AxisMap map = axes::axis_map(op);
  const axes::Axes& result_axes = map.results[result.tensor.value().result_slot];
  const Dim classes = result.tensor.dims()[result.axis];
  // SOFTMAX and its like couple the classes and leave each in its place, as REVERSE_V2 does not.
  const auto keeps_places = [&](axes::FactorId factor) {
    return map[factor].kind == axes::Factor::Kind::free || map[factor].size == 1 ||
           op.has(Trait::elementwise) || info(op.code()).family == Family::SameShape;
  };
  if (result_axes.empty() || !std::ranges::all_of(result_axes[result.axis], keeps_places))
    return found;
  for (size_t slot = 0; slot < map.operands.size(); ++slot) {
    const Tensor operand = op.operand(slot);
    if (!operand.is_computed() || operand.rank() == 0) continue;
    // One class leaves no factor to go by.
    const auto axis = classes == 1
                          ? std::optional(operand.rank() - 1)
                          : axes::find_axis(map, map.operands[slot], result_axes[result.axis]);
    if (axis && operand.dims()[*axis] == classes) found.push_back({operand, *axis});
  }
  return found;
}

/// The numbers of a constant that has one for each channel, or one for all.
std::optional<std::vector<double>> per_channel(Tensor constant, const Dims& image, size_t axis) {
  if (constant.made_by() == DEQUANTIZE) constant = constant.producer().operand(0);
  if (!constant.is_plain_constant() || constant.rank() > image.size()) return std::nullopt;
  const Dims dims = at_rank(constant.dims(), image.size());
  if (product(dims) != dims[axis]) return std::nullopt;
  return kernels::numbers_in(constant);
}

/// What an ADD, SUB, MUL or DIV does to the operand in `slot`.
std::optional<ChannelMap> arithmetic_map(Operator op, size_t slot, size_t axis) {
  const auto numbers = per_channel(op.operand(1 - slot), op.result().dims(), axis);
  if (!numbers || numbers->empty() || op.activation() != Activation::NONE ||
      (op.is(DIV) && slot == 1) || !same_shape(op.operand(slot), op.result()))
    return std::nullopt;
  ChannelMap map{.lines = {}};
  for (const double number : *numbers) {
    ChannelMap::Line& line = map.lines.emplace_back();
    if (op.is(ADD)) line.shift = number;
    if (op.is(SUB)) line = slot == 0 ? ChannelMap::Line{1, -number} : ChannelMap::Line{-1, number};
    if (op.is(MUL) || op.is(DIV)) line.factor = op.is(MUL) ? number : 1 / number;
    if (!std::isnormal(line.factor) || !std::isfinite(line.shift)) return std::nullopt;
  }
  return map;
}

/// This and the next give the nearest first.
std::vector<Ancestor> score_ancestors(Tensor scores) {
  std::vector<std::pair<ClassAxis, Values>> reached;
  if (scores.rank() > 0)
    reached.emplace_back(ClassAxis{scores, scores.rank() - 1}, Values::reencoded);
  if (const auto chosen = chosen_among(scores))
    reached.emplace_back(*chosen, Values::class_numbers);
  std::vector<Ancestor> found;
  std::set<ValueId> seen;
  for (size_t next = 0; next < std::min(reached.size(), most_ancestors); ++next) {
    const auto [at, values] = reached[next];
    if (at.axis + 1 == at.tensor.rank()) {
      const bool is_alike = values != Values::class_numbers && same_shape(at.tensor, scores);
      found.push_back({at.tensor, {.values = values, .has_same_axes = is_alike}});
    }
    const Operator op = at.tensor.producer();
    const bool keeps_values = only_reencodes(op) || is_reshape(op) || is_resize(op);
    for (const ClassAxis& operand : class_operands(at)) {
      if (seen.insert(operand.tensor.id()).second)
        reached.emplace_back(operand, keeps_values ? values : std::max(values, Values::rescored));
    }
  }
  return found;
}

std::vector<Ancestor> image_ancestors(Tensor image) {
  std::vector<Ancestor> found{{image, {.values = Values::scaled}}};
  if (image.rank() == 0) return found;
  size_t axis =
      image_axes(image.shape()).value_or(ImageAxes{.channels = image.rank() - 1}).channels;
  for (Ancestor next = found[0]; found.size() < most_ancestors; found.push_back(next)) {
    const Operator op = next.tensor.producer();
    size_t slot = 0;
    if (op.is(ADD) || op.is(SUB) || op.is(MUL) || op.is(DIV)) {
      if (per_channel(op.operand(0), op.result().dims(), axis)) slot = 1;
      const std::optional<ChannelMap> map = arithmetic_map(op, slot, axis);
      if (!map) break;
      next.kinship.map = map->then(next.kinship.map);
    } else if (op.is(TRANSPOSE)) {
      const std::optional<Order> order = permutation_of(op);
      if (order != Order{0, 3, 1, 2} && order != Order{0, 2, 3, 1}) break;
      axis = (*order)[axis];
      next.kinship.has_same_axes = false;
    } else if (is_resize(op) && axis == 3) {
      next.kinship.has_same_axes = false;
    } else if (!only_reencodes(op) && !(is_reshape(op) && same_shape(op.operand(0), op.result()))) {
      break;
    }
    next.tensor = op.operand(slot);
  }
  return found;
}

/// The result of TFLite_Detection_PostProcess that a tensor holds; null if none.
Tensor detection_result(Tensor tensor) {
  while (only_reencodes(tensor.producer())) tensor = tensor.producer().operand(0);
  return tensor.producer().node().custom_name == "TFLite_Detection_PostProcess" ? tensor : Tensor{};
}

}  // namespace

void find_kin(Side side, Flow flow, const Tensors& old, std::span<PortHistory> ports) {
  const auto ancestors = side == Side::inputs ? image_ancestors : score_ancestors;
  const auto relate = [&](PortHistory& port, Tensor kin, const Kinship& kinship) {
    const auto found = std::ranges::find(old, kin);
    if (port.old_position || found == old.end()) return;
    port.old_position = static_cast<size_t>(found - old.begin());
    port.kinship = kinship;
  };
  if (flow == Flow::downstream) {
    for (PortHistory& port : ports) {
      for (const auto& [tensor, kinship] : ancestors(port.tensor)) relate(port, tensor, kinship);
    }
    return;
  }
  for (const Tensor kin : old) {
    for (auto [tensor, kinship] : ancestors(kin)) {
      kinship.map = kinship.map.inverse();
      if (kinship.values == Values::class_numbers) kinship.values = Values::class_scores;
      const auto port = std::ranges::find(ports, tensor, &PortHistory::tensor);
      if (port != ports.end()) relate(*port, kin, kinship);
    }
  }
}

ChannelMap first_arithmetic_on(const Module& module, Tensor image) {
  ChannelMap map;
  for (Tensor next = image; next.has_one_reader();) {
    next = Operator(module, {image.ref().graph, next.value().uses[0].node}).result();
    const std::vector<Ancestor> ancestors = image_ancestors(next);
    const auto found = std::ranges::find(ancestors, image, &Ancestor::tensor);
    if (found == ancestors.end()) break;
    map = found->kinship.map;
  }
  return map;
}

std::optional<Dim> classes_numbered_by(Tensor tensor) {
  if (const Tensor result = detection_result(tensor); result && result.value().result_slot == 1)
    return CustomOptions(result.producer().node()).integer("num_classes");
  const auto chosen = chosen_among(tensor);
  return chosen ? std::optional(chosen->tensor.dims()[chosen->axis]) : std::nullopt;
}

std::optional<std::array<size_t, 4>> find_detections(const Module& module) {
  constexpr std::array<std::string_view, 4> names{"location", "category", "score", "count"};
  const GraphId main(0);
  const std::vector<ValueId>& outputs = module[main].outputs();
  if (outputs.size() != names.size()) return std::nullopt;
  std::array<size_t, names.size()> positions{};
  for (size_t which = 0; which < names.size(); ++which) {
    const auto found = std::ranges::find_if(outputs, [&](ValueId output) {
      const Tensor result = detection_result({module, {main, output}});
      return result ? result.value().result_slot == which
                    : module.directory().port_name({main, output}) == names[which];
    });
    if (found == outputs.end()) return std::nullopt;
    positions[which] = static_cast<size_t>(found - outputs.begin());
  }
  return positions;
}

}  // namespace shaper
