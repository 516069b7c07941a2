#include "passes/resize/plan.h"

namespace shaper::resize {

using Held = axes::Holder::Kind;

std::string describe_tensor(Operator reader, Tensor tensor) {
  return describe(reader.module()[reader.ref().graph], tensor.id());
}

std::string describe_with_shape(Operator reader, Tensor tensor) {
  return describe_tensor(reader, tensor) + " " + to_string(tensor.shape());
}

std::string describe_constant(Operator reader, Tensor constant) {
  return "its constant " + describe_with_shape(reader, constant);
}

Dims held_entries(Operator op, size_t slot) {
  const Tensor list = op.operand(slot);
  const auto entries = list.integers();
  if (!op.is(OpCode::RESHAPE)) {
    if (!entries && !is_static(list.shape()))
      refuse(op, "its {} is only known at run time", info(op.code()).operand_name(slot));
    return entries.value_or(unknown_dims(static_cast<size_t>(product(*list.shape()).offset())));
  }
  const Dims result = *op.result().shape();
  if (list.type() == TensorType::INT32 && list.shape() == Dims{std::ssize(result)})
    return entries.value_or(unknown_dims(result.size()));
  const Dims option = to_dims(items(op.options<schema::ReshapeOptions>().new_shape()));
  return option.size() == result.size() ? option : result;
}

const Dims* Plan::changed_sizes(ValueRef value) const {
  const std::vector<Shape>& shapes = sizes_[value.graph.index()];
  const size_t index = value.value.index();
  return index < shapes.size() && shapes[index] ? &*shapes[index] : nullptr;
}

Dims Plan::sizes(Tensor tensor) const {
  const Dims* changed = changed_sizes(tensor.ref());
  return changed != nullptr ? *changed : tensor.dims();
}

void Plan::set_sizes(Tensor tensor, Dims sizes) {
  std::vector<Shape>& shapes = sizes_[tensor.ref().graph.index()];
  shapes.resize(module_[tensor.ref().graph].values().size());
  shapes[tensor.id().index()] = std::move(sizes);
}

const Revision* Plan::revision(NodeRef node) const {
  const auto found = revisions_.find(node);
  return found == revisions_.end() ? nullptr : &found->second;
}

bool Plan::remakes(Operator op, size_t slot) const {
  const Revision* planned = revision(op.ref());
  return planned != nullptr && planned->operands.contains(slot);
}

void Plan::amend(Operator op, size_t slot, size_t entry, Dim value) {
  const Dim old = held_entries(op, slot)[entry];
  if (old == value) return;
  revise(op).amendments.push_back({.slot = slot, .entry = entry, .old_value = old, .value = value});
}

void Plan::amend(Operator op, std::string_view option, Dim value) {
  const Dim old = op.node().options.scalar(option);
  if (old == value) return;
  if (!value.is_number()) refuse(op, "its option {} cannot be {}", option, to_string(value));
  revise(op).amendments.push_back({.option = option, .old_value = old, .value = value});
}

void Plan::amend_cut(Operator op, const axes::AxisMap& map, size_t axis, Dim begin, Dim end) {
  const Dim old_size = (*op[Role::input].shape())[axis];
  const Dim size = sizes(op[Role::input])[axis];
  for (const axes::Holder& holder : map.holders) {
    const auto* found = std::ranges::find(holder.axes, axis);
    if (found == holder.axes.end() || (holder.kind != Held::begins && holder.kind != Held::ends))
      continue;
    const auto entry = static_cast<size_t>(found - holder.axes.begin());
    const Dim old = held_entries(op, holder.slot)[entry];
    Dim bound = holder.kind == Held::begins ? begin : end;
    // A STRIDED_SLICE clamps its bounds and counts negative ones from the back, so that one number
    // serves all sizes.
    if (op.is(OpCode::STRIDED_SLICE) && (!size.is_number() || !proven(at_least(old, 0))) &&
        (bound - size).is_number() && bound != 0)
      bound = bound == size ? max_size : bound - size;
    if (bound == size && proven(at_least(old, max(size, old_size + 1)))) continue;
    amend(op, holder.slot, entry, bound);
  }
}

void Plan::follow_result_sizes(Operator op, const axes::AxisMap& map, const axes::Holder& holder) {
  const Dims now = sizes(op.result());
  const Dims old = *op.result().shape();
  const Dims entries = held_entries(op, holder.slot);
  if (now.size() != old.size()) {
    note(op, "target", to_string(old), to_string(now));
    revise(op).operands[holder.slot] = [now](Patch& patch) { return patch.reshape_target(now); };
    return;
  }
  for (size_t entry = 0; entry < holder.axes.size(); ++entry) {
    const size_t axis = holder.axes[entry];
    if (now[axis] == old[axis] || entries[entry] == -1) continue;
    const bool takes_all = op.is(OpCode::SLICE) && map.results[0][axis] == map.operands[0][axis];
    amend(op, holder.slot, entry, takes_all && !now[axis].is_number() ? -1 : now[axis]);
  }
}

void Plan::follow_piece_sizes(Operator op, const axes::Holder& holder) {
  const Dims entries = held_entries(op, holder.slot);
  const size_t axis = holder.axes[0];
  for (size_t index = 0; index < entries.size(); ++index) {
    const Dim size = sizes(op.result(index))[axis];
    if (entries[index] != -1 && size != (*op.result(index).shape())[axis])
      amend(op, holder.slot, index, size);
  }
}

void Plan::follow_multiples(Operator op, const axes::Holder& holder) {
  const Dims input = sizes(op[Role::input]);
  const Dims result = sizes(op.result());
  for (const size_t axis : holder.axes) {
    if (result[axis] != input[axis] * held_entries(op, holder.slot)[axis])
      amend(op, holder.slot, axis, floor_div(result[axis], input[axis]));
  }
}

void Plan::follow_whole_cuts(Operator op, const axes::AxisMap& map) {
  const Dims old = *op[Role::input].shape();
  const Dims now = sizes(op[Role::input]);
  for (size_t axis = 0; axis < old.size(); ++axis) {
    const bool is_whole = map[map.operands[0][axis][0]].kind == axes::Factor::Kind::free;
    if (is_whole && now[axis] != old[axis]) amend_cut(op, map, axis, 0, now[axis]);
  }
}

void Plan::follow_limit(Operator op, const axes::Holder& holder) {
  const auto start = op[Role::start].integers();
  const auto delta = op[Role::delta].integers();
  if (!start || !delta) refuse(op, "its length must change, and it does not count in integers");
  amend(op, holder.slot, 0, start->front() + delta->front() * sizes(op.result())[0]);
}

// A SQUEEZE that names no axes would also drop one that becomes 1.
void Plan::name_squeezed_axes(Operator op) {
  const auto may_be_one = [](Dim size) { return decide(equal(size, 1)) != Answer::no; };
  if (!items(op.options<schema::SqueezeOptions>().squeeze_dims()).empty() ||
      std::ranges::none_of(sizes(op.result()), may_be_one))
    return;
  std::vector<int32_t> dropped;
  const Dims& old = op[Role::input].dims();
  for (size_t axis = 0; axis < old.size(); ++axis) {
    if (old[axis] == 1) dropped.push_back(static_cast<int32_t>(axis));
  }
  if (dropped.empty()) {
    revise(op).replace = [op, now = sizes(op.result())](Patch& patch) {
      patch.become_reshape(op, op[Role::input], patch.reshape_target(now));
    };
    return;
  }
  revise(op).make_options = [dropped](Patch& patch) {
    return patch.make(schema::CreateSqueezeOptionsDirect, &dropped);
  };
}

void Plan::follow_sizes(Operator op, const axes::AxisMap& map) {
  const bool changes_result = op.result() && changed_sizes(op.result().ref()) != nullptr;
  if (changes_result && op.is(OpCode::SQUEEZE)) name_squeezed_axes(op);
  for (const axes::Holder& holder : map.holders) {
    if (holder.kind == Held::piece_sizes) follow_piece_sizes(op, holder);
    if (!changes_result) continue;
    if (holder.kind == Held::sizes) follow_result_sizes(op, map, holder);
    if (holder.kind == Held::multiples) follow_multiples(op, holder);
    if (holder.kind == Held::ends) follow_whole_cuts(op, map);
    if (holder.kind == Held::limit) follow_limit(op, holder);
  }
}

void Plan::note(Operator op, std::string what, std::string before, std::string after) {
  edits.push_back({.where = describe(module_, op.ref()),
                   .what = std::move(what),
                   .before = std::move(before),
                   .after = std::move(after)});
}

void Plan::note_operand(Operator op, size_t slot, std::string before, std::string after,
                        std::string_view how) {
  std::string what(info(op.code()).operand_name(slot));
  if (!how.empty()) what += fmt::format(" ({})", how);
  note(op, std::move(what), std::move(before), std::move(after));
}

}  // namespace shaper::resize
