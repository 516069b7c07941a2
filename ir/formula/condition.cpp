#include "ir/formula/condition.h"

#include <numeric>
#include <tuple>

#include "ir/formula/formulas.h"
#include "ir/support/format.h"

namespace shaper {
namespace {

using Kind = Condition::Kind;

Answer answer(bool holds) { return holds ? Answer::yes : Answer::no; }

Answer negation(Answer a) { return a == Answer::unknown ? a : answer(a == Answer::no); }

Answer either(Answer a, Answer b) {
  if (a == Answer::yes || b == Answer::yes) return Answer::yes;
  return a == Answer::no ? b : Answer::unknown;
}

Answer are_equal(Dim a, Dim b) {
  if (a.is_number() && b.is_number()) return answer(a == b);
  const Dim difference = a - b;
  const Range bounds = range(difference);
  if (bounds.min == 0 && bounds.max == 0) return Answer::yes;
  const int64_t step = common_factor(difference);
  const bool misses = !bounds.contains(0) || (step > 1 && difference.offset() % step != 0);
  return misses ? Answer::no : Answer::unknown;
}

Answer is_at_most(Dim a, Dim b) {
  if (a.is_number() && b.is_number()) return answer(a.offset() <= b.offset());
  const Range gap = range(b - a);
  if (gap.min >= 0) return Answer::yes;
  return gap.max < 0 ? Answer::no : Answer::unknown;
}

/// Splits `difference` into what is added and what is taken away, the constant going right.
Condition balanced(Kind kind, Dim difference) {
  Sum left;
  for (const Term& term : difference.formula()->terms) {
    if (term.coefficient > 0) left.add(term.coefficient, term.factors);
  }
  const Dim added = left.finish(owner_of(difference));
  if (added == 0) return {kind, difference.offset(), Dim(difference.offset()) - difference};
  return {kind, added, added - difference};
}

Condition simplified_comparison(const Condition& condition) {
  const Dim difference = condition.left - condition.right;
  if (!difference.is_formula()) return condition;
  const int64_t factor = common_factor(difference);
  if (condition.kind != Kind::at_most && difference.offset() % factor != 0) return condition;
  const Dim reduced = ceil_div(difference, factor);
  if (!reduced.is_formula()) return condition;
  const Condition result = balanced(condition.kind, reduced);
  if (result.kind == Kind::at_most || !result.left.is_number()) return result;
  return {result.kind, result.right, result.left};
}

Condition simplified_remainder(const Condition& condition) {
  const auto modulus = condition.right.number();
  if (!modulus || *modulus <= 0 || condition.remainder != 0) return condition;
  const int64_t factor = std::gcd(std::gcd(*modulus, condition.left.offset() % *modulus),
                                  common_factor(condition.left));
  return divides(*modulus / factor, floor_div(condition.left, factor));
}

std::string operand(Dim dim) {
  std::string text = to_string(dim);
  return text.find_first_of("+-*/") == std::string::npos ? text : "(" + text + ")";
}

}  // namespace

bool ConditionOrder::operator()(const Condition& a, const Condition& b) const {
  const auto key = [](const Condition& c) {
    return std::tuple(c.kind, c.left.formula(), c.left.offset(), c.right.formula(),
                      c.right.offset(), c.remainder);
  };
  return key(a) < key(b);
}

Answer decide(const Condition& condition) {
  const Dim a = condition.left;
  const Dim b = condition.right;
  switch (condition.kind) {
    case Kind::equal: return are_equal(a, b);
    case Kind::not_equal: return negation(are_equal(a, b));
    case Kind::at_most: return is_at_most(a, b);
    case Kind::remainder:
      if (a.is_number() && b.is_number() && a.offset() >= 0 && b.offset() > 0)
        return answer(a.offset() % b.offset() == condition.remainder);
      return b == 0 ? Answer::no : are_equal(floor_mod(a, b), condition.remainder);
    case Kind::stretches_to:
      return is_broadcast_of(b, a) ? Answer::yes : either(are_equal(a, b), are_equal(a, 1));
    case Kind::broadcasts:
      return a == b || is_broadcast_of(a, b) ? Answer::yes
                                             : either(decide(stretches_to(a, b)), are_equal(b, 1));
  }
  return Answer::unknown;
}

Condition simplified(const Condition& condition) {
  const Dim a = condition.left;
  const Dim b = condition.right;
  switch (condition.kind) {
    case Kind::remainder: return simplified_remainder(condition);
    case Kind::broadcasts:
      if (are_equal(b, 1) == Answer::no) return simplified(stretches_to(a, b));
      if (are_equal(a, 1) == Answer::no) return simplified(stretches_to(b, a));
      return compare(a, b) < 0 ? condition : broadcasts(b, a);
    case Kind::stretches_to:
      if (are_equal(a, 1) == Answer::no || b == 1) return simplified(equal(a, b));
      return are_equal(a, b) == Answer::no ? simplified(equal(a, 1)) : condition;
    default: return simplified_comparison(condition);
  }
}

std::string to_string(const Condition& condition) {
  const std::string a = to_string(condition.left);
  const std::string b = to_string(condition.right);
  switch (condition.kind) {
    case Kind::equal: return fmt::format("{} == {}", a, b);
    case Kind::not_equal: return fmt::format("{} != {}", a, b);
    case Kind::at_most:
      return condition.left.is_number() && !condition.right.is_number()
                 ? fmt::format("{} >= {}", b, a)
                 : fmt::format("{} <= {}", a, b);
    case Kind::remainder:
      return fmt::format("{} % {} == {}", operand(condition.left), operand(condition.right),
                         condition.remainder);
    case Kind::stretches_to: return fmt::format("{} in (1, {})", a, b);
    case Kind::broadcasts: return fmt::format("{0} == {1} or 1 in ({0}, {1})", a, b);
  }
  return {};
}

}  // namespace shaper
