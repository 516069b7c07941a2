#include "passes/interface/interface.h"

#include "ir/call_graph.h"
#include "ir/constants.h"
#include "ir/lookup.h"
#include "passes/edit/ports.h"

namespace shaper {
namespace {

void require_uncalled(const Module& module, GraphId graph) {
  if (CallGraph(module).is_called(graph))
    fail<BadRequest>("subgraph {} is called by another, which fixes its inputs and outputs",
                     graph.index());
}

}  // namespace

void freeze_input(Module& module, GivenSizes& given, ValueRef input, const Literal& literal,
                  const Listener& listener) {
  require_uncalled(module, input.graph);
  const Dims dims = given.shape_for(input, literal);
  freeze_port(module, input, dims,
              *encode(module.storage, module[input].stored_type, literal.elements), listener);
  given.forget(input);
  given.mark_stale();
}

void change_outputs(Module& module, GraphId id, const std::vector<std::string>& names,
                    const Listener& listener) {
  require_uncalled(module, id);
  const std::vector<ValueId>& old = module[id].outputs();
  if (names.size() != old.size()) {
    fail<BadRequest>("the model has {}, but got {} for them", counted(old.size(), "output"),
                     counted(names.size(), "name"));
  }
  std::vector<ValueId> outputs;
  for (const std::string& name : names) {
    const ValueRef found = find_tensor(module, id, name);
    if (found.graph != id)
      fail<BadRequest>("{} is not in the subgraph whose outputs change", describe(module, found));
    outputs.push_back(found.value);
  }
  replace_outputs(module, id, std::move(outputs), listener);
}

}  // namespace shaper
