#pragma once

// Conditions on one operator, for tables that read as `input({INT8}) && rank_above(4)`.

#include <functional>
#include <vector>

#include "ir/handles.h"

namespace shaper::when {

using Test = std::function<bool(Operator)>;
using Types = absl::InlinedVector<TensorType, 16>;

Test operator&&(Test a, Test b);
Test either(Test a, Test b);
Test unless(Test test);

bool has_type(Tensor tensor, const Types& types);
Test operand(size_t slot, Types types);
Test operand(Role role, Types types);
/// These two are for operators whose first two operands go by different names.
Test input(Types types);
Test weights(TensorType type);
Test result(Types types);
Test input_or_result(Types types);

/// None where the rank is not known. The reference lasts only until the graph grows.
const Dims& dims(Tensor tensor);
/// Of the first operand.
Test rank_above(size_t most);
/// The option has another value than its default.
Test option(std::string_view name);
Test given(Role role);
/// The operand is given, and is no constant.
Test computed(Role role);

}  // namespace shaper::when
