#include <gtest/gtest.h>

#include <random>

#include "ir/formula/condition.h"
#include "ir/formula/formulas.h"
#include "ir/formula/parse.h"

namespace shaper {
namespace {

class Algebra : public testing::Test {
 protected:
  Dim symbol(const std::string& name, Range bounds = any_size) {
    Symbol& made = formulas.symbol({.index = count_++});
    made.name = name;
    formulas.declare(made, bounds);
    return made.dim;
  }

  Formulas formulas;

 private:
  uint32_t count_ = 0;
};

TEST_F(Algebra, SimplifiesOnConstruction) {
  const Dim b = symbol("b");
  const Dim s = symbol("s");
  EXPECT_EQ(floor_div(768 * b * s, 768 * b), s);
  EXPECT_EQ(floor_div(b * b - 1, b + 1), b - 1);
  EXPECT_EQ(to_string(floor_div(4 * b + s + 9, 2)), "2*b+(s+1)//2+4");
  Dim h = s;
  for (int i = 0; i < 5; ++i) h = ceil_div(h, 2);
  EXPECT_EQ(to_string(h), "(s+31)//32");
  EXPECT_EQ(min(s, floor_div(s, 2)), floor_div(s, 2));
  EXPECT_EQ(max(s - min(s, 8), 0), s - min(s, 8));
  EXPECT_EQ(broadcast(0, 1), 0);
  EXPECT_EQ(broadcast(broadcast(s, b), s), broadcast(b, s));
}

TEST_F(Algebra, OverflowAndOvergrowthGiveUnknown) {
  EXPECT_TRUE((Dim(Range::highest) + 1).is_unknown());
  EXPECT_TRUE((symbol("n") * Range::highest * 2).is_unknown());
  EXPECT_TRUE(floor_div(Range::lowest, -1).is_unknown());
  Dim sum = 0;
  for (int i = 0; i <= formula_budget; ++i) sum = sum + symbol("x");
  EXPECT_TRUE(sum.is_unknown());
  EXPECT_NE(sum, sum);
}

/// An expression both as a formula and by its values at some points, worked out the plain way.
struct Sample {
  Dim dim;
  std::vector<int64_t> values;
};

int64_t python_div(int64_t a, int64_t b) {
  return static_cast<int64_t>(
      std::floor(static_cast<long double>(a) / static_cast<long double>(b)));
}

class Properties : public Algebra {
 protected:
  static constexpr size_t points = 24;

  Properties() {
    for (const Range bounds : {Range{0, 40}, Range{1, 12}, Range{-9, 9}}) {
      Sample& leaf = leaves.emplace_back(
          symbol(std::string(1, static_cast<char>('a' + leaves.size())), bounds));
      leaf.values = {bounds.min, bounds.max};
      while (leaf.values.size() < points) leaf.values.push_back(between(bounds.min, bounds.max));
    }
  }

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  static Sample combine(Dim dim, Sample a, const Sample& b, int64_t (*plain)(int64_t, int64_t)) {
    std::ranges::transform(a.values, b.values, a.values.begin(), plain);
    return {dim, std::move(a.values)};
  }

  Sample expression(int depth) {
    if (depth == 0 || between(0, 9) == 0) {
      if (between(0, 2) > 0) return leaves[static_cast<size_t>(between(0, 2))];
      const int64_t number = between(-8, 12);
      return {number, std::vector(points, number)};
    }
    const Sample a = expression(depth - 1);
    const Sample b = expression(static_cast<int>(between(0, depth - 1)));
    const bool can_divide = std::ranges::count(b.values, 0) == 0;
    switch (between(0, can_divide ? 9 : 4)) {
      case 0: return combine(a.dim + b.dim, a, b, [](int64_t x, int64_t y) { return x + y; });
      case 1: return combine(a.dim - b.dim, a, b, [](int64_t x, int64_t y) { return x - y; });
      case 2: return combine(a.dim * b.dim, a, b, [](int64_t x, int64_t y) { return x * y; });
      case 3:
        return combine(min(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) { return std::min(x, y); });
      case 4:
        return combine(max(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) { return std::max(x, y); });
      case 5:
        return combine(truncating_div(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) { return x / y; });
      case 6:
        return combine(floor_mod(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) { return x - y * python_div(x, y); });
      case 7:
        return combine(ceil_div(a.dim, b.dim), a, b,
                       [](int64_t x, int64_t y) { return -python_div(-x, y); });
      default: return combine(floor_div(a.dim, b.dim), a, b, python_div);
    }
  }

  /// Whether the printed condition holds at a point, which also tests printing and parsing.
  bool holds(const std::string& text, size_t point) {
    const auto lookup = [&](std::string_view name) {
      return leaves[static_cast<size_t>(name[0] - 'a')].values[point];
    };
    return proven(parse_conditions(text, lookup)[0]);
  }

  std::vector<Sample> leaves;

 private:
  std::mt19937 random_{1};  // NOLINT(*-seed, cert-*): the same cases on every run.
};

TEST_F(Properties, SimplifyingNeverChangesAValueAndRangesHoldIt) {
  size_t formulas_seen = 0;
  for (int round = 0; round < 4000; ++round) {
    const auto [dim, values] = expression(4);
    if (!dim.is_formula() || dim.formula()->size > 60) continue;
    ++formulas_seen;
    const std::string text = to_string(dim);
    for (size_t point = 0; point < points; ++point) {
      const auto at_point = [&](Symbol& s) { return leaves[s.site.index].values[point]; };
      ASSERT_EQ(substitute(dim, at_point).number(), values[point]) << text;
      ASSERT_TRUE(range(dim).contains(values[point])) << text;
    }
    // Python's min takes any number of arguments, and the parser's two.
    if (std::ranges::count(text, ',') <= 1) {
      ASSERT_TRUE(holds(text + "==" + std::to_string(values[2]), 2)) << text;
    }
  }
  EXPECT_GT(formulas_seen, 2000);
}

TEST_F(Properties, AnswersAndSimplifiedConditionsAgreeWithEveryPoint) {
  for (int round = 0; round < 3000; ++round) {
    const Sample a = expression(3);
    const Sample b = expression(2);
    if (a.dim.is_unknown() || b.dim.is_unknown()) continue;
    for (size_t point = 0; point < points; point += 5) {
      const int64_t x = a.values[point];
      const int64_t y = b.values[point];
      const auto at_point = [&](Symbol& s) { return leaves[s.site.index].values[point]; };
      for (const auto& [condition, truth] : {std::pair(equal(a.dim, b.dim), x == y),
                                             {not_equal(a.dim, b.dim), x != y},
                                             {at_most(a.dim, b.dim), x <= y},
                                             {divides(6, a.dim), x % 6 == 0}}) {
        ASSERT_NE(decide(condition), truth ? Answer::no : Answer::yes) << to_string(condition);
        const Condition simple = simplified(condition);
        ASSERT_EQ(proven({simple.kind, substitute(simple.left, at_point),
                          substitute(simple.right, at_point)}),
                  truth)
            << to_string(condition) << " became " << to_string(simple);
      }
    }
  }
}

}  // namespace
}  // namespace shaper
