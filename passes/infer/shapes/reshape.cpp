#include "passes/infer/shapes/reshape.h"

#include <algorithm>

#include "ir/formula/symbol.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::shapes {
namespace {

bool may_be_negative(Dim dim) { return dim.is_number() ? dim.offset() < 0 : range(dim).min < 0; }

void check(Needs& needs, const Condition& condition, const Shape& input, const Dims& target,
           std::string_view relation) {
  const Answer answer = decide(condition);
  if (answer == Answer::yes) return;
  if (answer == Answer::no) {
    fail<Contradiction>("cannot view {} as {}\n  {} elements {} {}", to_string(input),
                        to_string(target), to_string(condition.left), relation,
                        to_string(condition.right));
  }
  needs.require(condition, {});
}

/// Beside a size of 0, LiteRT divides the products of the other sizes.
[[gnu::noinline]] Dim stretch_of_empty(const Shape& input, const Dims& others) {
  const auto nonzero_product = [](const Dims& dims) {
    Dim total = 1;
    for (const Dim dim : dims) total = total * max(dim, 1);
    return total;
  };
  return input ? floor_div(nonzero_product(*input), nonzero_product(others)) : Dim::unknown();
}

Dim stretched(Needs& needs, const Shape& input, const Dims& target, size_t axis) {
  const Dim count = element_count(input);
  Dim rest = 1;
  for (size_t other = 0; other < target.size(); ++other) {
    if (other != axis) rest = rest * target[other];
  }
  if (rest == 0) {
    check(needs, equal(count, 0), input, target, "against");
    return stretch_of_empty(input, remove_axis(target, axis));
  }
  check(needs, divides(rest, count), input, target, "are no multiple of");
  return floor_div(count, rest);
}

}  // namespace

[[gnu::noinline]] Dim unless_negative(Dim given, Dim worked_out) {
  if (!may_be_negative(given) || given == worked_out) return given;
  if (range(given).max < 0 || max(given, 0) == worked_out) return worked_out;
  return follows_from_input_sizes(given) ? choose(is_less(given, 0), worked_out, given)
                                         : Dim::unknown();
}

[[gnu::flatten]] Dims reshape(Needs& needs, const Shape& input, const Dims& target) {
  if (std::ranges::count(target, -1) > 1 ||
      std::ranges::any_of(target, [](Dim d) { return may_be_negative(d) && range(d).max < -1; })) {
    fail<Contradiction>("the target {} may have one -1, and no other negative dimension",
                        to_string(target));
  }
  Dims result = target;
  const auto doubts = std::ranges::count_if(target, may_be_negative);
  const auto* stretch = std::ranges::find(target, -1);
  if (stretch == target.end() && doubts == 1) {
    // Whether or not it is -1, only one size fits beside others that are not 0.
    const auto* doubtful = std::ranges::find_if(target, may_be_negative);
    const Dim rest = product(remove_axis(target, static_cast<size_t>(doubtful - target.begin())));
    if (range(rest).min > 0 && input) stretch = doubtful;
  }
  if (stretch != target.end()) {
    const auto axis = static_cast<size_t>(stretch - target.begin());
    result[axis] = stretched(needs, input, target, axis);
  } else if (doubts == 0) {
    check(needs, equal(element_count(input), product(target)), input, target, "against");
  } else {
    for (size_t axis = 0; axis < target.size(); ++axis) {
      result[axis] = unless_negative(
          target[axis], floor_div(element_count(input), product(remove_axis(target, axis))));
    }
  }
  return result;
}

}  // namespace shaper::shapes
