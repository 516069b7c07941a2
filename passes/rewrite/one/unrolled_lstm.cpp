// UNIDIRECTIONAL_SEQUENCE_LSTM, unrolled step by step for backends that keep no state.

#include <algorithm>

#include "passes/edit/recurrent/steps.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

bool unroll_unidirseqlstm(const Pass& pass) {
  // A called subgraph may run several times in one run, and count on its state.
  if (pass.editor.inference().calls().is_called(pass.id)) return false;
  return pass.for_each([](Patch& patch, Operator op) {
    // A quantised one would come to compute in FLOAT32, which nobody has asked for.
    if (!op.is(OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM) || !op[Role::input_to_output].is_float())
      return;
    const recurrent::Network network = *recurrent::network_of(op);
    if (std::ranges::all_of(network.states(), recurrent::is_private_state))
      recurrent::decompose(patch, network, recurrent::Steps::unrolled);
  });
}

}  // namespace shaper::rewrite
