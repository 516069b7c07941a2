#include "passes/target/operator_tests.h"

#include "ir/tensor/constants.h"

namespace shaper::when {

Test operator&&(Test a, Test b) {
  return [a = std::move(a), b = std::move(b)](Operator op) { return a(op) && b(op); };
}

bool has_type(Tensor tensor, const Types& types) {
  return tensor && std::ranges::count(types, tensor.type()) > 0;
}

Test operand(size_t slot, Types types) {
  return
      [slot, types = std::move(types)](Operator op) { return has_type(op.operand(slot), types); };
}
Test operand(Role role, Types types) {
  return [role, types = std::move(types)](Operator op) { return has_type(op[role], types); };
}
Test input(Types types) { return operand(0, std::move(types)); }
Test weights(TensorType type) { return operand(1, {type}); }
Test result(Types types) {
  return [types = std::move(types)](Operator op) { return has_type(op.result(), types); };
}
Test input_or_result(Types types) {
  return [types = std::move(types)](Operator op) {
    return has_type(op.operand(0), types) || has_type(op.result(), types);
  };
}

const Dims& dims(Tensor tensor) {
  static const Dims none;
  const Shape& shape = tensor.value().fact.shape;
  return shape ? *shape : none;
}
Test rank_above(size_t most) {
  return [most](Operator op) { return op.operand(0).rank() > most; };
}

Test option(std::string_view name) {
  return [name](Operator op) {
    const Field* field = info(op.code()).options->find(name);
    return op.node().options.has(*field);
  };
}

Test either(Test a, Test b) {
  return [a = std::move(a), b = std::move(b)](Operator op) { return a(op) || b(op); };
}

Test unless(Test test) {
  return [test = std::move(test)](Operator op) { return !test(op); };
}

Test given(Role role) {
  return [role](Operator op) { return static_cast<bool>(op[role]); };
}

Test computed(Role role) {
  return [role](Operator op) { return op[role] && !is_constant(op.module(), op[role].value()); };
}

}  // namespace shaper::when
