#include "passes/resize/constants/indices_at_run_time.h"

#include "passes/resize/constants/indices_bounds.h"

namespace shaper::resize {
namespace {

using enum OpCode;

bool has_index_type(Tensor tensor) {
  return tensor && !tensor.is_quantized() && is_index_type(tensor.type());
}

bool is_run_time_index(Operator reader, Tensor tensor) {
  return has_index_type(tensor) && !is_constant(reader.module(), tensor.value()) &&
         !holds_sizes(tensor);
}

/// Whether real numbers count the elements for which a condition holds, at any size.
bool is_count(Tensor tensor) {
  const Operator sum = tensor.producer(SUM);
  return sum && sum[Role::input].producer(CAST)[Role::input].type() == TensorType::BOOL;
}

/// The slots whose elements an operator passes on, or computes with.
std::pair<size_t, size_t> data_slots(Operator op) {
  if (op.has(Trait::elementwise)) return {0, op.node().operands.size()};
  switch (op.code()) {
    case PACK:
    case CONCATENATION: return {0, op.node().operands.size()};
    case SPLIT:
    case EMBEDDING_LOOKUP: return {1, 2};
    case RESHAPE:
    case SQUEEZE:
    case EXPAND_DIMS:
    case TRANSPOSE:
    case BROADCAST_TO:
    case TILE:
    case SLICE:
    case STRIDED_SLICE:
    case SPLIT_V:
    case UNPACK:
    case REVERSE_V2:
    case GATHER:
    case GATHER_ND:
    case REDUCE_MAX:
    case REDUCE_MIN: return {0, 1};
    default: return {0, 0};
  }
}

/// Axes that follow whichever of them changes, unless something else has sized them.
class AddressedAlike : public Relation {
 public:
  using Relation::Relation;

  void decide(SizeSystem& system, Step step) override {
    const auto* const changed =
        std::ranges::find_if(sizes, [&](SizeId size) { return system.changes(size); });
    if (changed == sizes.end()) return Relation::decide(system, step);
    const SizeId lead = *changed;
    for (const SizeId size : sizes) {
      if (system.changes(size) && system.known(size)->now != system.known(lead)->now) {
        refuse(op,
               "its indices address axes of {} elements that become {} and {}, and it is unclear "
               "which of them a third one follows",
               to_string(system.old(size)), to_string(system.known(lead)->now),
               to_string(system.known(size)->now));
      }
    }
    for (const SizeId size : sizes) {
      if (system.known(size) == nullptr) system.set(size, system.known(lead), op);
    }
  }
};

class RestOfAxis : public Relation {
 public:
  RestOfAxis(Operator of, SizeId axis, SizeId rest) : Relation(of, {axis, rest}) {}

  void propagate(SizeSystem& system) override {
    const Length* axis = system.known(sizes[0]);
    if (axis == nullptr) return;
    const Dim old = system.old(sizes[1]);
    system.set(sizes[1], system.lengths().plain(old, old + axis->formula - axis->old, axis), op);
  }
};

}  // namespace

size_t RunTimeIndices::root(Tensor tensor) {
  const auto [found, is_new] = members_.try_emplace(tensor.ref(), parents_.size());
  if (is_new) parents_.push_back(found->second);
  size_t at = found->second;
  while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
  return at;
}

void RunTimeIndices::unite(Tensor a, Tensor b) {
  const size_t first = root(a);
  const size_t second = root(b);
  parents_[std::max(first, second)] = std::min(first, second);
}

void RunTimeIndices::add_operator(Operator op) {
  if (info(op.code()).calls_subgraphs) return add_call(op);
  const auto [first, last] = data_slots(op);
  Tensor member;
  const auto join = [&](Tensor tensor) {
    if (!is_run_time_index(op, tensor)) return;
    if (member) unite(member, tensor);
    member = tensor;
  };
  for (size_t slot = first; slot < last; ++slot) join(op.operand(slot));
  for (size_t index = 0; first < last && index < op.node().results.size(); ++index)
    join(op.result(index));
  if (!member) return;
  for (size_t slot = first; slot < last; ++slot) {
    const Tensor operand = op.operand(slot);
    if (operand.type() == TensorType::BOOL || is_run_time_index(op, operand) || is_count(operand))
      continue;
    const bool is_table = !op.has(Trait::elementwise) && last - first == 1;
    if (is_table || !integer_range(operand.type())) {
      obscure_.emplace_back(member, op);
    } else if (has_index_type(operand)) {
      numbers_.push_back({.member = member, .op = op, .slot = slot});
    }
  }
}

void RunTimeIndices::add_call(Operator op) {
  const bool is_loop = info(op.code()).family == shaper::Family::Loop;
  const std::vector<GraphId> callees = op.node().callees();
  for (const GraphId callee : callees) {
    const Graph& graph = op.module()[callee];
    if (graph.inputs().size() > op.node().operands.size()) continue;
    const size_t first_argument = op.node().operands.size() - graph.inputs().size();
    const auto inner = [&](ValueId id) { return Tensor(op.module(), {callee, id}); };
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Tensor input = inner(graph.inputs()[i]);
      const Tensor argument = op.operand(first_argument + i);
      if (!is_run_time_index(op, input)) continue;
      if (is_loop && op.result(i)) unite(input, op.result(i));
      if (is_run_time_index(op, argument)) {
        unite(input, argument);
      } else {
        numbers_.push_back({.member = input, .op = op, .slot = first_argument + i});
      }
    }
    if (is_loop && callee == callees[0]) continue;
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      if (is_run_time_index(op, op.result(i))) unite(inner(graph.outputs()[i]), op.result(i));
    }
  }
  if (is_loop) unite_counters(op);
}

// Keras counts the trips in one variable, and the steps of the sequence in another.
void RunTimeIndices::unite_counters(Operator loop) {
  const GraphId body = loop.node().callees()[1];
  const Graph& graph = loop.module()[body];
  Tensor first;
  for (size_t i = 0; i < std::min(graph.inputs().size(), graph.outputs().size()); ++i) {
    const Tensor counter(loop.module(), {body, graph.inputs()[i]});
    const Operator next = Tensor(loop.module(), {body, graph.outputs()[i]}).producer();
    const bool counts =
        (next.is(ADD) || next.is(SUB)) &&
        ((next.operand(0) == counter && next.operand(1).numbers() == std::vector<int64_t>{1}) ||
         (next.operand(1) == counter && next.operand(0).numbers() == std::vector<int64_t>{1}));
    if (!counts) continue;
    if (first) unite(first, counter);
    first = counter;
  }
}

void RunTimeIndices::add_address(const Address& address) {
  addresses_.emplace_back(address.op.operand(address.slot), address);
}

void RunTimeIndices::add_search(Operator op, Tensor result, SizeId axis) {
  addresses_.emplace_back(result, Address{.op = op, .slot = SIZE_MAX, .axis = axis});
}

void RunTimeIndices::relate(SizeSystem& system) {
  for (const auto& [member, address] : addresses_) {
    Family& family = families_[root(member)];
    family.addresses.push_back(address);
    if (is_constant(address.op.module(), member.value())) family.obscure = address.op;
  }
  for (const Number& number : numbers_) {
    if (const auto found = families_.find(root(number.member)); found != families_.end())
      found->second.numbers.emplace_back(number.op, number.slot);
  }
  for (const auto& [member, op] : obscure_) {
    if (const auto found = families_.find(root(member)); found != families_.end())
      found->second.obscure = op;
  }
  for (const Family& family : families_ | std::views::values) {
    std::map<int64_t, SizeIds> by_size;
    for (const Address& address : family.addresses) {
      if (const auto size = system.old(address.axis).number(); size > 1)
        by_size[*size].push_back(address.axis);
    }
    for (const SizeIds& axes : by_size | std::views::values) {
      if (axes.size() > 1) system.relate<AddressedAlike>(family.addresses[0].op, axes);
    }
  }
}

void RunTimeIndices::plan(SizeSystem& system, Plan& plan) const {
  for (const Family& family : families_ | std::views::values)
    plan_index_bounds(system, plan, family);
}

std::set<std::pair<NodeRef, size_t>> RunTimeIndices::accounted_numbers() const {
  std::set<std::pair<NodeRef, size_t>> all;
  for (const Family& family : families_ | std::views::values) {
    for (const auto& [op, slot] : family.numbers) all.emplace(op.ref(), slot);
  }
  return all;
}

void relate_run_time_slice(SizeSystem& system, const Address& address, Dim start, SizeId taken) {
  system.hold(address.axis, Hold::picked);
  if (!start.is_unknown() && start + system.old(taken) == system.old(address.axis))
    system.relate<RestOfAxis>(address.op, address.axis, taken);
}

}  // namespace shaper::resize
