#include "passes/infer/algorithm.h"

namespace shaper {

[[gnu::noinline]] void dispatch(Operation& operation) {
  switch (operation.code()) {
#define OPERATOR(name, ...) \
  case OpCode::name: return visit_as<ops::name::RuleTag>(operation);
#include "ir/operators/operators.def"
#undef OPERATOR
  }
}

}  // namespace shaper
