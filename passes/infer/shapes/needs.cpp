#include "passes/infer/shapes/needs.h"

namespace shaper {
namespace {

std::string refutation(const Condition& condition) {
  const std::string a = to_string(condition.left);
  const std::string b = to_string(condition.right);
  switch (condition.kind) {
    case Condition::Kind::not_equal: return fmt::format("it is {}", b);
    case Condition::Kind::at_most: return fmt::format("{} is more than {}", a, b);
    case Condition::Kind::remainder: return fmt::format("{} is not a multiple of {}", a, b);
    default: return fmt::format("{} against {}", a, b);
  }
}

}  // namespace

[[gnu::noinline]] void Needs::require(const Condition& condition, std::string_view why) {
  const Answer answer = decide(condition);
  if (answer == Answer::no) fail<Contradiction>("{}: {}", why, refutation(condition));
  if (answer == Answer::yes || condition.left.is_unknown() || condition.right.is_unknown()) return;
  if (open_.empty() || open_.back() != condition) open_.push_back(condition);
}

Dim Needs::equate(Dim a, Dim b, std::string_view why) {
  require(equal(a, b), why);
  return a.is_unknown() || b.is_number() ? b : a;
}

}  // namespace shaper
