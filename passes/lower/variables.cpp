// Weights that a converter left in variables, which the model sets once and then only reads.
//
//   CALL_ONCE { ASSIGN_VARIABLE(v, k) }  f(READ_VARIABLE(v))  ->  f(k)

#include "passes/lower/variables.h"

#include "passes/lower/forms.h"

namespace shaper::lower {

VariableName variable_of(const Module& module, Tensor handle) {
  const Operator maker(module, {handle.ref().graph, handle.value().producer});
  require(maker.is(OpCode::VAR_HANDLE), "its variable is handed to it from elsewhere");
  const auto& options = maker.options<schema::VarHandleOptions>();
  return {text_of(options.container()), text_of(options.shared_name())};
}

std::map<VariableName, Tensor> assigned_constants(const Module& module, GraphId graph) {
  using enum OpCode;
  std::map<VariableName, Tensor> constants;
  for (const NodeId node : module[graph].schedule()) {
    const Operator op(module, {graph, node});
    if (op.is(VAR_HANDLE)) continue;
    require(op.is(ASSIGN_VARIABLE) && op[Role::input].is_plain_constant(),
            "it does more than give constants to variables");
    constants[variable_of(module, op[Role::variable])] = op[Role::input];
  }
  return constants;
}

void constant_variables(Patch& patch, Operator op) {
  using enum OpCode;
  const Module& module = patch.module();
  const GraphId setup = op.node().callees().front();
  const auto constants = assigned_constants(module, setup);
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator handle(module, {graph, node});
      if (graph == setup || handle.node().erased || !handle.is(VAR_HANDLE)) continue;
      const auto assigned = constants.find(variable_of(module, handle.result()));
      if (assigned == constants.end()) continue;
      require(graph == patch.graph_id() && !handle.result().value().is_output());
      const Tensor data = assigned->second;
      const auto uses = handle.result().value().uses;
      for (const Use use : uses) {
        const Operator read = patch.reader(use);
        require(!read.is(ASSIGN_VARIABLE),
                "the model keeps state in its variables; add --expose_state");
        require(read.is(READ_VARIABLE) && read.node().position >= op.node().position &&
                !read.result().value().is_output());
        patch.replace(read.result(), patch.constant(data, data.dims(), data.buffer()));
        patch.erase(read);
      }
      patch.erase(handle);
    }
  }
  patch.erase(op);
}

}  // namespace shaper::lower
