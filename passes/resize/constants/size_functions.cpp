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
                               SizeFunction{"pi/n", half_circle, 0, -1},
                               SizeFunction{"2pi/n", 2 * half_circle, 0, -1},
                               SizeFunction{"pi/(n-1)", half_circle, 1, -1},
                               SizeFunction{"2pi/(n-1)", 2 * half_circle, 1, -1}};

class SizeMatcher {
 public:
  SizeMatcher(const Block& block, std::span<const KnownSize> sizes, const SizeFunction& function)
      : block_(block), sizes_(sizes), function_(function) {}

  [[nodiscard]] bool gives(const KnownSize& size, double number) const {
    return size.old > 1 && block_.precision.matches(number, function_.at(size.old));
  }

  /// For one number throughout.
  void add_each(double number, std::vector<SizeMatch>& all) const {
    std::vector<const KnownSize*> sides;
    for (const KnownSize& size : sizes_) {
      if (gives(size, number) && size.order) sides.push_back(&size);
    }
    std::ranges::sort(sides, {}, &KnownSize::order);
    const auto pairs = std::ranges::find_if(block_.counts | std::views::reverse,
                                            [](size_t count) { return count == 2 || count == 4; });
    if (sides.size() == 2 && (sides[0]->changes || sides[1]->changes) &&
        pairs.base() != block_.counts.begin()) {
      const size_t stride =
          block_.stride(static_cast<size_t>(pairs.base() - block_.counts.begin()) - 1);
      all.push_back(match("xy", "of the width and the height in turn",
                          [&](size_t at) { return sides[1 - at / stride % 2]; }));
    }
    for (const KnownSize& size : sizes_) {
      if (!size.changes || !gives(size, number)) continue;
      all.push_back(match(size.label, fmt::format("where n was {:g}", size.old),
                          [&](size_t) { return &size; }));
    }
  }

  /// For several, each of which has its own size.
  void add_joint(const std::vector<double>& numbers, std::vector<SizeMatch>& all) const {
    const auto size_for = [&](double number) -> const KnownSize* {
      const auto found =
          std::ranges::find_if(sizes_, [&](const KnownSize& size) { return gives(size, number); });
      return found == sizes_.end() ? nullptr : &*found;
    };
    if (!std::ranges::all_of(numbers, size_for) ||
        std::ranges::none_of(numbers, [&](double number) { return size_for(number)->changes; }))
      return;
    all.push_back(match("follow", "each of its own size",
                        [&](size_t at) { return size_for(std::abs(block_.values[at])); }));
  }

 private:
  SizeMatch match(std::string name, std::string_view how,
                  const std::function<const KnownSize*(size_t at)>& size_at) const {
    std::vector<double> rest = block_.values;
    std::vector<std::vector<double>> signs(sizes_.size());
    for (size_t at = 0; at < rest.size(); ++at) {
      if (rest[at] == 0 || std::abs(rest[at]) == 1 || !size_at(at)->changes) continue;
      std::vector<double>& own = signs[static_cast<size_t>(size_at(at) - sizes_.data())];
      own.resize(rest.size());
      own[at] = std::copysign(1.0, std::exchange(rest[at], 0));
    }
    Expression sum = Expression::numbers(block_.counts, std::move(rest));
    for (size_t i = 0; i < signs.size(); ++i) {
      if (signs[i].empty()) continue;
      sum = std::move(sum) +
            Expression::numbers(block_.counts, std::move(signs[i])) * function_.of(sizes_[i].now);
    }
    return {.name = std::move(name),
            .meaning = fmt::format("it is {}, {}", function_.name, how),
            .expression = block_.precision.is_exact() ? floored(std::move(sum)) : std::move(sum),
            .function = &function_};
  }

  const Block& block_;
  std::span<const KnownSize> sizes_;
  const SizeFunction& function_;
};

}  // namespace

Expression SizeFunction::of(const Expression& size) const {
  Expression base = size - less;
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
  for (const SizeFunction& function : functions) {
    const SizeMatcher matcher(block, sizes, function);
    if (numbers.size() == 1) matcher.add_each(numbers[0], all);
    if (numbers.size() > 1) matcher.add_joint(numbers, all);
  }
  return all;
}

}  // namespace shaper::resize::tables
