#include "passes/rewrite/fusions/pattern.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "passes/infer/custom_options.h"

namespace shaper::rewrite::patterns {

using enum OpCode;

struct Pattern::Term {
  enum class Kind : uint8_t { slot, number, rounded_number, operation, test, either, both };

  Kind kind;
  std::vector<Pattern> parts{};
  Slot slot{};
  float number = 0;
  OpCode code = CUSTOM;
  std::string_view name{};
  bool (*test)(Tensor) = nullptr;
  /// The operators that can make a matching tensor, by row. Most attempts end here.
  std::bitset<all_codes.size()> makers{};
};

namespace {

using Term = Pattern::Term;
using Kind = Term::Kind;

Term with_makers(Term term) {
  const auto of_part = [&](size_t index) { return term.parts[index].term().makers; };
  switch (term.kind) {
    case Kind::slot: term.makers.set(); break;
    case Kind::number:
    case Kind::rounded_number: term.makers.set(row_of(Tensor{}.made_by())); break;
    case Kind::operation: term.makers.set(row_of(term.code)); break;
    case Kind::test: term.makers = of_part(0); break;
    case Kind::either: term.makers = of_part(0) | of_part(1); break;
    case Kind::both: term.makers = of_part(0) & of_part(1); break;
  }
  return term;
}

bool may_match(const Pattern& pattern, Tensor tensor) {
  return pattern.term().makers[row_of(tensor.made_by())] && tensor.is_float();
}

/// A search with backtracking. Each step goes on to `rest`, and tries its next way if that fails.
class Search {
 public:
  using Rest = absl::FunctionRef<bool()>;

  explicit Search(Operator root) : root_(root) {}
  [[nodiscard]] const Match& found() const { return found_; }

  bool match(const Pattern& pattern, Tensor tensor, Rest rest) {
    if (!may_match(pattern, tensor)) return false;
    const Term& term = pattern.term();
    switch (term.kind) {
      case Kind::slot: return bind(term.slot, tensor, rest);
      case Kind::number: return tensor.single_float() == term.number && rest();
      case Kind::rounded_number:
        return is_about(tensor.single_float().value_or(NAN), term.number) && rest();
      case Kind::operation: return match_producer(term, tensor, rest);
      case Kind::test:
        return match(term.parts[0], tensor, [&] { return term.test(tensor) && rest(); });
      case Kind::either:
        return match(term.parts[0], tensor, rest) || match(term.parts[1], tensor, rest);
      case Kind::both:
        return match(term.parts[0], tensor, [&] { return match(term.parts[1], tensor, rest); });
    }
    return false;
  }

 private:
  bool bind(Slot slot, Tensor tensor, Rest rest) {
    if (found_[slot]) return found_[slot] == tensor && rest();
    found_[slot] = tensor;
    if (rest()) return true;
    found_[slot] = {};
    return false;
  }

  bool match_producer(const Term& term, Tensor tensor, Rest rest) {
    const Operator op = tensor.producer();
    if (!op || op.result() != tensor) return false;
    if (op != root_ && op.activation() != Activation::NONE) return false;
    if (term.code == CUSTOM &&
        (tensorflow_name(op.node()) != term.name || op.node().operands.size() != term.parts.size()))
      return false;
    if (match_operands(term, op, 0, rest)) return true;
    const bool commutes = term.code == ADD || term.code == MUL || term.code == SQUARED_DIFFERENCE;
    return commutes && may_match(term.parts[1], op.operand(0)) &&
           match(term.parts[0], op.operand(1),
                 [&] { return match(term.parts[1], op.operand(0), rest); });
  }

  bool match_operands(const Term& term, Operator op, size_t first, Rest rest) {
    if (first == term.parts.size()) return rest();
    return may_match(term.parts.back(), op.operand(term.parts.size() - 1)) &&
           match(term.parts[first], op.operand(first),
                 [&] { return match_operands(term, op, first + 1, rest); });
  }

  Operator root_;
  Match found_;
};

}  // namespace

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(with_makers(std::move(term)))) {}
Pattern::Pattern(Slot slot) : Pattern(Term{.kind = Kind::slot, .slot = slot}) {}
Pattern::Pattern(float number) : Pattern(Term{.kind = Kind::number, .number = number}) {}

Pattern op(OpCode code, std::vector<Pattern> operands) {
  return Pattern(Term{.kind = Kind::operation, .parts = std::move(operands), .code = code});
}

Pattern tensorflow(std::string_view name, std::vector<Pattern> operands) {
  return Pattern(Term{.kind = Kind::operation, .parts = std::move(operands), .name = name});
}

Pattern where(const Pattern& pattern, bool (*test)(Tensor)) {
  return Pattern(Term{.kind = Kind::test, .parts = {pattern}, .test = test});
}

Pattern named(Slot slot, const Pattern& pattern) {
  return Pattern(Term{.kind = Kind::both, .parts = {slot, pattern}});
}

Pattern constant(Slot slot) {
  return where(slot, [](Tensor tensor) { return tensor.is_plain_constant(); });
}

Pattern about(float number) {
  return Pattern(Term{.kind = Kind::rounded_number, .number = number});
}

Pattern square(const Pattern& base) {
  return op(SQUARE, {base}) | base * base | op(POW, {base, 2});
}

Pattern root(const Pattern& radicand) { return op(SQRT, {radicand}) | op(POW, {radicand, 0.5F}); }

Pattern inverse_root(const Pattern& radicand) {
  return op(RSQRT, {radicand}) | op(POW, {radicand, -0.5F}) | 1 / root(radicand);
}

Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return (a * b) * c | (a * c) * b | a * (b * c);
}

Pattern operator+(const Pattern& a, const Pattern& b) { return op(ADD, {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return op(SUB, {a, b}); }
Pattern operator-(const Pattern& a) { return op(NEG, {a}) | a * -1; }
Pattern operator*(const Pattern& a, const Pattern& b) { return op(MUL, {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return op(DIV, {a, b}); }

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern(Term{.kind = Kind::either, .parts = {a, b}});
}

std::optional<Match> find(const Pattern& pattern, Operator op,
                          absl::FunctionRef<bool(const Match&)> accept) {
  Search search(op);
  if (!search.match(pattern, op.result(), [&] { return accept(search.found()); }))
    return std::nullopt;
  return search.found();
}

bool is_about(float value, float wanted) {
  return std::abs(value - wanted) <=
         std::max(1e-5F * std::abs(wanted), std::numeric_limits<float>::min());
}

}  // namespace shaper::rewrite::patterns
