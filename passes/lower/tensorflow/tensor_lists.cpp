// A tensor list whose items have one shape becomes one tensor, with the items along its first axis.
//
//   Reserve(shape, n)  ->  zeros       SetItem(list, i, x)  ->  DYNAMIC_UPDATE_SLICE
//   FromTensor(x)      ->  x           GetItem(list, i)     ->  GATHER
//   Stack(list)        ->  list        Length(list)         ->  its first size
//
// A list passes through loops and branches, so all that hold it change their type at once.

#include <map>
#include <set>

#include "passes/edit/lists.h"
#include "passes/lower/forms.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

using enum OpCode;

bool reserves_list(Operator op) { return is_tensorflow(op, "TensorListReserve", 2); }
bool wraps_tensor(Operator op) { return is_tensorflow(op, "TensorListFromTensor", 2); }
bool stacks_list(Operator op) { return is_tensorflow(op, "TensorListStack", 2); }
bool measures_list(Operator op) { return is_tensorflow(op, "TensorListLength", 1); }
bool sets_item(Operator op) { return is_tensorflow(op, "TensorListSetItem", 3); }
bool gets_items(Operator op) {
  return is_tensorflow(op, "TensorListGetItem", 3) || is_tensorflow(op, "TensorListGather", 3);
}

/// Pairs of lists that a call hands over, in both directions.
std::multimap<ValueRef, ValueRef> find_handovers(const Module& module) {
  std::multimap<ValueRef, ValueRef> links;
  const auto link = [&](GraphId outer, std::span<const ValueId> outside, GraphId inner,
                        std::span<const ValueId> inside) {
    for (size_t i = 0; i < std::min(outside.size(), inside.size()); ++i) {
      const ValueRef a{outer, outside[i]};
      if (!a.value || module[a].fact.type != TensorType::VARIANT) continue;
      links.emplace(a, ValueRef{inner, inside[i]});
      links.emplace(ValueRef{inner, inside[i]}, a);
    }
  };
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId id : module[graph].callers()) {
      const Node& node = module[graph][id];
      if (node.erased) continue;
      const auto arguments = std::span(node.operands).subspan(info(node.code).slot(Role::inputs));
      const std::vector<GraphId> callees = node.callees();
      if (node.code == WHILE) link(graph, arguments, graph, node.results);
      for (size_t i = 0; i < callees.size(); ++i) {
        link(graph, arguments, callees[i], module[callees[i]].inputs());
        if (node.code != WHILE || i > 0)
          link(graph, node.results, callees[i], module[callees[i]].outputs());
      }
    }
  }
  return links;
}

/// A list from where it is made, through all its updates, to its readers.
struct ListLife {
  std::set<ValueRef> tensors;
  std::map<GraphId, std::vector<Operator>> users;  ///< Without calls.
};

ListLife follow_list(const Patch& patch, Operator source) {
  const Module& module = patch.module();
  const auto handovers = find_handovers(module);
  const auto passes_on = [](Operator op) { return op.is(WHILE) || op.is(IF); };
  ListLife life;
  for (std::vector pending{source.result().ref()}; !pending.empty();) {
    const Tensor list(module, pending.back());
    pending.pop_back();
    if (!life.tensors.insert(list.ref()).second) continue;
    const GraphId graph = list.ref().graph;
    require(!(list.value().is_input || list.value().is_output()) ||
                !patch.editor().inference().calls().is_exposed(graph),
            "its list is an input or an output of the model");
    for (auto [link, end] = handovers.equal_range(list.ref()); link != end; ++link)
      pending.push_back(link->second);
    const Operator maker(module, {graph, list.value().producer});
    if (sets_item(maker)) pending.push_back(maker.operand(0).ref());
    require(!maker || maker.ref() == source.ref() || passes_on(maker) || sets_item(maker),
            "its list meets one that is made elsewhere");
    for (const Use use : list.value().uses) {
      const Operator user(module, {graph, use.node});
      if (passes_on(user)) continue;
      if (use.slot != 0 ||
          !(sets_item(user) || gets_items(user) || stacks_list(user) || measures_list(user)) ||
          CustomOptions(user.node()).flag("resize_if_index_out_of_bounds"))
        fail<DeadEnd>("{} reads its list, or lets it grow", describe(module, user.ref()));
      if (sets_item(user)) pending.push_back(user.result().ref());
      life.users[graph].push_back(user);
    }
  }
  return life;
}

/// Each size of an item is what the source declares, or else what all items agree on.
Fact dense_fact(Operator source, const ListLife& life) {
  std::vector<Fact> items;
  const auto add_item = [&](Tensor tensor, size_t skipped) {
    require(!tensor.is_quantized() && byte_width(tensor.type()) > 0 && tensor.shape() &&
                tensor.rank() >= skipped,
            "the items of its list are quantised, are not numbers, or have no known rank");
    items.push_back({.shape = part(tensor.dims(), skipped), .type = tensor.type()});
  };
  if (wraps_tensor(source)) add_item(source.operand(0), 1);
  for (const Operator user : life.users | std::views::values | std::views::join) {
    if (sets_item(user)) add_item(user.operand(2), 0);
  }
  require(!items.empty(), "nothing is put into its list");
  Dims dims = *items[0].shape;
  const auto is_alike = [&](const Fact& item) {
    return item.type == items[0].type && item.shape->size() == dims.size();
  };
  require(std::ranges::all_of(items, is_alike), "the items of its list differ in type or rank");
  const Dims declared = source.operand(wraps_tensor(source) ? 1 : 0).integers().value_or(Dims{});
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool is_declared = declared.size() == dims.size() && declared[axis].number() >= 0;
    if (is_declared) dims[axis] = declared[axis];
    const auto agrees = [&](const Fact& item) {
      const Dim size = (*item.shape)[axis];
      return size == dims[axis] || (is_declared && !size.is_number());
    };
    require(std::ranges::all_of(items, agrees), "the items of its list may differ in shape");
  }
  const auto length =
      wraps_tensor(source) ? source.operand(0).dims() : source.operand(1).integers();
  require(length && !length->empty() && !length->front().is_unknown(),
          "the length of its list is not known");
  require(length->front().number().value_or(0) >= 0, "the length of its list is negative");
  dims.insert(dims.begin(), length->front());
  return {.shape = dims, .type = items[0].type, .visited = true};
}

/// TensorFlow stops at a place outside the list, where DYNAMIC_UPDATE_SLICE takes the nearest one.
void require_valid_use(Operator user, const Fact& dense) {
  require(sets_item(user) || measures_list(user) || user.result().type() == dense.type,
          "its items are read in another type");
  if (!sets_item(user) && !gets_items(user)) return;
  const Tensor places = user.operand(1);
  const size_t rank = tensorflow_name(user.node()) == "TensorListGather" ? 1 : 0;
  require(places.type() == TensorType::INT32 && places.rank() == rank,
          "a place in its list is not one INT32");
  // One that is computed may be known only because its loop has no trips.
  if (!places.is_plain_constant()) return;
  const int64_t length = dense.shape->front().number().value_or(max_size);
  require(std::ranges::all_of(places.numbers().value_or(Numbers{}),
                              [&](int64_t place) { return 0 <= place && place < length; }),
          "a place is outside its list");
}

Tensor first_list(Patch& patch, Operator source, const Fact& dense) {
  if (wraps_tensor(source)) return source.operand(0);
  if (is_static(dense.shape)) return zeros(patch, *dense.shape, dense.type);
  const Graph& graph = patch.module()[patch.graph_id()];
  for (const ValueId input : graph.inputs()) patch.offer(patch.tensor(input));
  for (const NodeId node : graph.schedule() | std::views::take(source.node().position)) {
    for (const ValueId result : graph[node].results) patch.offer(patch.tensor(result));
  }
  Tensors sizes{patch.reshape(source.operand(1), {1})};
  if (dense.shape->size() > 1) sizes.push_back(patch.list(part(*dense.shape, 1)));
  return patch.op(FILL, {patch.concatenate(sizes, 0), patch.scalar(0, dense.type)});
}

Tensor dense_result(Patch& patch, Operator user) {
  const Tensor list = user.operand(0);
  if (sets_item(user)) return with_item(patch, list, user.operand(1), user.operand(2));
  if (gets_items(user)) return patch.gather(list, 0, user.operand(1));
  if (stacks_list(user)) return list;
  patch.offer(list);
  return patch.integers({}, {list.dims()[0]});
}

}  // namespace

void tensor_list(Patch& patch, Operator op) {
  if (!reserves_list(op) && !wraps_tensor(op)) return;
  const ListLife life = follow_list(patch, op);
  const Fact dense = dense_fact(op, life);
  for (const Operator user : life.users | std::views::values | std::views::join)
    require_valid_use(user, dense);
  const Tensor first = first_list(patch, op, dense);

  // Nothing can fail from here on.
  Module& module = patch.module();
  for (const ValueRef tensor : life.tensors) {
    module[tensor.graph].set_extras(tensor.value, {});
    Value& value = module[tensor];
    value.fact = dense;
    value.stored = module.store(dense.shape);
    value.stored_type = dense.type;
  }
  replace_tensorflow(patch, op, first);
  for (const auto& [graph, users] : life.users) {
    std::optional<Patch> other;
    if (graph != patch.graph_id()) other.emplace(patch.editor(), users[0], Purpose::required);
    Patch& here = other ? *other : patch;
    for (const Operator user : users) {
      here.move_to(user);
      replace_tensorflow(here, user, dense_result(here, user));
    }
    if (other) patch.editor().apply(*other);
  }
}

}  // namespace shaper::lower
