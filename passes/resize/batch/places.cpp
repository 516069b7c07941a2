#include "passes/resize/batch/places.h"

namespace shaper::resize {

Dim groups_at(const Dims& dims, const Place& place) {
  return product(part(dims, 0, place.axis)) * place.outer;
}

std::optional<Place> place_with_groups(const Dims& dims, Dim groups) {
  if (dims.empty()) return Place{};
  std::optional<Place> merged;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim before = product(part(dims, 0, axis));
    if (before != groups && !proven(divides(before, groups))) break;
    const Place place{.axis = axis, .outer = before == groups ? 1 : floor_div(groups, before)};
    if (place.outer != dims[axis] && !proven(divides(place.outer, dims[axis]))) continue;
    if (dims[axis] == 1) return place;
    if (!merged) merged = place;
  }
  return merged;
}

std::optional<Place> Places::of(Tensor tensor) const {
  const auto found = places_.find(tensor.id());
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void Places::offer(Tensor tensor) {
  const Dims dims = tensor.dims();
  const auto place = of(tensor);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!place || place->axis != axis) patch_.offer(tensor, axis, dims[axis]);
  }
}

Tensor Places::reshaped(Tensor tensor, const Dims& dims) {
  if (!tensor.is_uniformly_encoded()) {
    fail_at<Refusal>(locus_of(patch_.module(), tensor.ref()),
                     "{}: cannot change the batch: it is quantised along an axis, which would move",
                     describe(patch_.module(), tensor.ref()));
  }
  return patch_.reshape_by(tensor, patch_.reshape_target(dims));
}

Tensor Places::viewed(Tensor tensor, const Dims& dims, const Place& place) {
  // A RESHAPE in between would be of no use.
  for (Tensor source = tensor; of(source); source = source.producer(OpCode::RESHAPE)[Role::input]) {
    if (!dims.empty() && source.shape() == dims && of(source) == place) return source;
    tensor = source;
  }
  const Tensor result = reshaped(tensor, dims);
  set(result, place);
  return result;
}

Tensor Places::repeated(Tensor shared, const Dims& dims, size_t axis) {
  const Tensor input = shared.shape() == dims ? shared : reshaped(shared, dims);
  const Tensor result = patch_.op(OpCode::BROADCAST_TO, {input, patch_.list(dims)}, {}, shared);
  set(result, {.axis = axis});
  return result;
}

Tensor Places::with_groups(Tensor tensor, Dim groups) {
  const Dim count = product(*tensor.shape());
  if (!of(tensor)) return repeated(tensor, {groups, 1, floor_div(count, groups)}, 1);
  const Dim old = this->groups(tensor);
  if (old == groups) return tensor;
  const bool moves_in = proven(divides(old, groups));
  if (!moves_in && !proven(divides(groups, old)))
    return with_groups(with_groups(tensor, 1), groups);
  // The batch changes places with the elements that lie between its two places.
  const auto [fewer, more] = moves_in ? std::pair(old, groups) : std::pair(groups, old);
  const size_t from = moves_in ? 1 : 2;
  Dims dims{fewer, floor_div(more, fewer), floor_div(more, fewer), floor_div(count, more)};
  dims[from] = 1;
  const Tensor moved =
      patch_.op(OpCode::TRANSPOSE,
                {viewed(tensor, dims, {.axis = from}), patch_.list({0, 2, 1, 3})}, {}, tensor);
  set(moved, {.axis = 3 - from});
  return moved;
}

Tensor Places::arranged(Tensor tensor, const Dims& dims, const Place& place) {
  if (!of(tensor) && !dims.empty() && dims[place.axis] == 1)
    return repeated(tensor, dims, place.axis);
  if (tensor.shape() == dims && of(tensor) == place) return tensor;
  return viewed(with_groups(tensor, groups_at(dims, place)), dims, place);
}

}  // namespace shaper::resize
