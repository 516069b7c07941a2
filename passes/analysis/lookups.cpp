#include "passes/analysis/lookups.h"

namespace shaper {

Lookup lookup_of(Operator op) {
  if (op.is(OpCode::EMBEDDING_LOOKUP)) return {.table = op[Role::table], .indices = op[Role::ids]};
  if (!op.is(OpCode::GATHER) && !op.is(OpCode::GATHER_ND)) return {};
  Lookup lookup{.table = op[Role::input], .indices = op[Role::indices]};
  if (op.is(OpCode::GATHER_ND))
    return lookup.indices.rank() > 0 && lookup.indices.dims().back() == 1 ? lookup : Lookup{};
  const auto& options = op.options<schema::GatherOptions>();
  const auto rank = static_cast<int64_t>(lookup.table.rank());
  const int64_t axis = options.axis() + (options.axis() < 0 ? rank : 0);
  lookup.axis = static_cast<size_t>(axis);
  return options.batch_dims() == 0 && axis >= 0 && axis < rank ? lookup : Lookup{};
}

}  // namespace shaper
