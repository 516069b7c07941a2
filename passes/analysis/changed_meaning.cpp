#include "passes/analysis/changed_meaning.h"

#include "passes/analysis/axes/axis_map.h"

namespace shaper {
namespace {

/// The first operand and result of an operator, before and after.
struct Shapes {
  Dims old_input;
  Dims old_result;
  Dims input;
  Dims result;
};

std::string change_along(Operator op, const axes::AxisMap& map, const axes::Link& link,
                         const Shapes& shapes) {
  if (link.kind == axes::Link::Kind::regroup || link.to.empty()) return {};
  const Dim old = shapes.old_input[link.axis];
  const Dim size = shapes.input[link.axis];
  const Dim taken = map[link.to[0]].size;
  if (!old.is_number() || old == size) return {};
  const std::string sizes = fmt::format("the {} elements of axis {}, which now has {}",
                                        old.offset(), link.axis, to_string(size));
  if (link.kind == axes::Link::Kind::slice && link.start == 0 && taken == old)
    return "it took all of " + sizes;
  const bool is_slice = op.is(OpCode::SLICE) || op.is(OpCode::STRIDED_SLICE);
  if (is_slice && link.stride == 1 && link.start + taken == old)
    return fmt::format("it took the last {} of {}", to_string(taken), sizes);
  if (info(op.code()).family == Family::Pool && link.taps == old && old != 1 &&
      shapes.old_result[link.axis] == 1)
    return "its window covered " + sizes;
  const bool scales =
      link.kind == axes::Link::Kind::resample || link.kind == axes::Link::Kind::spread;
  if (scales && taken == shapes.old_result[link.axis])
    return fmt::format("it still makes {} of {}", to_string(taken), sizes);
  return {};
}

std::string change_in(Operator op, const Shapes& shapes) {
  if (op.is(OpCode::RESHAPE) || op.is(OpCode::FULLY_CONNECTED)) {
    const Dim batch = shapes.old_input[0];
    const bool spills =
        shapes.old_result[0] == batch && shapes.input[0] == batch && shapes.result[0] != batch;
    if (!spills || !std::ranges::all_of(shapes.old_input, &Dim::is_number)) return {};
    return fmt::format("the new size spills into the batch: {} becomes {}", to_string(shapes.input),
                       to_string(shapes.result));
  }
  const axes::AxisMap map = axes::axis_map(op);
  for (const axes::Link& link : map.links) {
    if (std::string change = change_along(op, map, link, shapes); !change.empty()) return change;
  }
  return {};
}

}  // namespace

std::vector<std::string> changes_of_meaning(const Module& module,
                                            const std::function<Shape(ValueRef)>& old_shape) {
  std::vector<std::string> messages;
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      const Tensor input = op[Role::input];
      if (op.has(Trait::elementwise) || !input || !op.result()) continue;
      const auto dims = [](const Shape& shape) { return shape.value_or(Dims{}); };
      const Shapes shapes{dims(old_shape(input.ref())), dims(old_shape(op.result().ref())),
                          dims(input.shape()), dims(op.result().shape())};
      if (shapes.input == shapes.old_input || shapes.input.empty() || shapes.result.empty() ||
          shapes.input.size() != shapes.old_input.size() ||
          shapes.result.size() != shapes.old_result.size())
        continue;
      if (const std::string change = change_in(op, shapes); !change.empty())
        messages.push_back(
            fmt::format("{}: its meaning changes: {}", describe(module, op.ref()), change));
    }
  }
  return messages;
}

}  // namespace shaper
