#include "passes/resize/constants/size_functions.h"

#include <numbers>

#include "ir/support/format.h"

namespace shaper::resize::tables {
namespace {

constexpr double half_circle = std::numbers::pi;
constexpr std::array functions{SizeFunction{"1/n", 1, 0, -1},
                               SizeFunction{"n", 1, 0, 1},
                               SizeFunction{"1/(n-1)", 1, 1, -1},
                               SizeFunction{"n-1", 1, 1, 1},
                               SizeFunction{"1/sqrt(n)", 1, 0, -0.5},
                               SizeFunction{"sqrt(n)", 1, 0, 0.5},
                               SizeFunction{"2/n", 2, 0, -1},
                               SizeFunction{"2/(n-1)", 2, 1, -1},
                               SizeFunction{"n/2", 0.5, 0, 1},
                               SizeFunction{"(n-1)/2", 0.5, 1, 1},
                               SizeFunction{"1/(2n)", 0.5, 0, -1},
                               SizeFunction{"2n", 2, 0, 1},
                               SizeFunction{"log(n)", 1, 0, 0},
                               SizeFunction{"pi/n", half_circle, 0, -1},
                               SizeFunction{"2pi/n", 2 * half_circle, 0, -1},
                               SizeFunction{"pi/(n-1)", half_circle, 1, -1},
                               SizeFunction{"2pi/(n-1)", 2 * half_circle, 1, -1}};

/// A function of one size.
struct SizeTerm {
  const SizeFunction* function = nullptr;
  const KnownSize* size = nullptr;

  [[nodiscard]] bool changes() const { return size != nullptr && size->changes; }
  friend bool operator==(const SizeTerm&, const SizeTerm&) = default;
};

class SizeMatcher {
 public:
  SizeMatcher(const Block& block, std::span<const KnownSize> sizes)
      : block_(block), sizes_(sizes) {}

  /// For one number throughout.
  void add_each(double number, const SizeFunction& function, std::vector<SizeMatch>& all) const {
    std::vector<const KnownSize*> sides;
    for (const KnownSize& size : sizes_) {
      if (gives({&function, &size}, number) && size.order) sides.push_back(&size);
    }
    std::ranges::sort(sides, {}, &KnownSize::order);
    const auto pairs = std::ranges::find_if(block_.counts | std::views::reverse,
                                            [](size_t count) { return count == 2 || count == 4; });
    if (sides.size() == 2 && (sides[0]->changes || sides[1]->changes) &&
        pairs.base() != block_.counts.begin()) {
      const size_t stride =
          block_.stride(static_cast<size_t>(pairs.base() - block_.counts.begin()) - 1);
      all.push_back(
          {"xy", fmt::format("it is {}, of the width and the height in turn", function.name),
           elements([&](size_t at) { return SizeTerm{&function, sides[1 - at / stride % 2]}; }),
           &function});
    }
    for (const KnownSize& size : sizes_) {
      const SizeTerm term{&function, &size};
      if (!size.changes || !gives(term, number)) continue;
      all.push_back({size.label, fmt::format("it is {}, where n was {:g}", function.name, size.old),
                     elements([&](size_t) { return term; }), &function});
    }
  }

  /// For several, of which at least `least` have their own size and one of these functions.
  void add_joint(const std::vector<double>& numbers, std::span<const SizeFunction> allowed,
                 size_t least, std::vector<SizeMatch>& all) const {
    const auto term_for = [&](double number) {
      for (const SizeFunction& function : allowed) {
        for (const KnownSize& size : sizes_) {
          if (gives({&function, &size}, number)) return SizeTerm{&function, &size};
        }
      }
      return SizeTerm{};
    };
    std::vector<SizeTerm> terms;
    std::vector<std::string> texts;
    for (const double number : numbers) {
      const SizeTerm term = term_for(number);
      if (term.size == nullptr) continue;
      terms.push_back(term);
      texts.push_back(fmt::format("{} of {:g}", term.function->name, term.size->old));
    }
    if (terms.size() < least || std::ranges::none_of(terms, &SizeTerm::changes)) return;
    all.push_back({"follow", fmt::format("it holds {}", fmt::join(texts, ", ")),
                   elements([&](size_t at) { return term_for(std::abs(block_.values[at])); }),
                   std::ranges::min(terms, {}, &SizeTerm::function).function});
  }

 private:
  [[nodiscard]] bool gives(SizeTerm term, double number) const {
    return term.size->old > 1 &&
           block_.precision.matches(number, term.function->at(term.size->old));
  }

  Expression elements(const std::function<SizeTerm(size_t at)>& term_at) const {
    std::vector<double> rest = block_.values;
    std::vector<std::pair<SizeTerm, std::vector<double>>> signs;
    for (size_t at = 0; at < rest.size(); ++at) {
      const SizeTerm term = rest[at] == 0 || std::abs(rest[at]) == 1 ? SizeTerm{} : term_at(at);
      if (!term.changes()) continue;
      auto own = std::ranges::find(signs, term, &decltype(signs)::value_type::first);
      if (own == signs.end()) own = signs.emplace(own, term, std::vector<double>(rest.size()));
      own->second[at] = std::copysign(1.0, std::exchange(rest[at], 0));
    }
    Expression sum = Expression::numbers(block_.counts, std::move(rest));
    for (auto& [term, where] : signs) {
      sum = std::move(sum) + Expression::numbers(block_.counts, std::move(where)) *
                                 term.function->of(term.size->now);
    }
    return block_.precision.is_exact() ? floored(std::move(sum)) : std::move(sum);
  }

  const Block& block_;
  std::span<const KnownSize> sizes_;
};

}  // namespace

Expression SizeFunction::of(const Expression& size) const {
  Expression base = size - less;
  if (power == 0) return Expression::of(Expression::Kind::logarithm, {std::move(base)}) * scale;
  if (std::abs(power) != 1) base = Expression::of(Expression::Kind::root, {std::move(base)});
  return power > 0 ? std::move(base) * scale : Expression::number(scale) / std::move(base);
}

std::span<const SizeFunction> size_functions() { return functions; }

std::vector<double> telling_numbers(const Block& block) {
  constexpr size_t most = 4;
  std::vector<double> numbers;
  for (const double value : block.values) {
    const double number = std::abs(value);
    if (number == 0 || number == 1 || std::ranges::count(numbers, number) > 0) continue;
    if (numbers.size() == most || !std::isfinite(number)) return {};
    numbers.push_back(number);
  }
  return numbers;
}

std::vector<SizeMatch> match_sizes(const Block& block, std::span<const KnownSize> sizes) {
  const std::vector<double> numbers = telling_numbers(block);
  std::vector<SizeMatch> all;
  const SizeMatcher matcher(block, sizes);
  for (const SizeFunction& function : functions) {
    if (numbers.size() == 1) matcher.add_each(numbers[0], function, all);
    if (numbers.size() > 1) matcher.add_joint(numbers, {&function, 1}, numbers.size(), all);
  }
  // As in `(w/2, h/2, w, h)`. Most of a few numbers seldom match by chance, but two whole ones do.
  if (all.empty() && numbers.size() > 2)
    matcher.add_joint(numbers, functions, numbers.size() - 1, all);
  return all;
}

}  // namespace shaper::resize::tables
