#include "passes/interface/freeze_input.h"

#include "ir/tensor/constants.h"
#include "passes/edit/ports.h"

namespace shaper {

void freeze_input(Module& module, GivenSizes& given, ValueRef input, const Literal& literal,
                  const Listener& listener) {
  require_uncalled(module, input.graph);
  const Dims dims = given.shape_for(input, literal);
  freeze_port(module, input, dims,
              *encode(module.storage, module[input].stored_type, literal.elements), listener);
  given.forget(input);
  given.mark_stale();
}

}  // namespace shaper
