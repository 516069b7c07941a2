#include "passes/rewrite/fusions/pattern.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <ranges>

#include "passes/infer/custom_options.h"

namespace shaper::rewrite::patterns {

using enum OpCode;

using Makers = std::bitset<all_codes.size()>;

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
  Makers makers{};
  /// Likewise, one of these makes an operand of that operator.
  Makers feeders{};
};

namespace {

using Term = Pattern::Term;
using Kind = Term::Kind;

/// The row for a tensor that no operator makes.
constexpr size_t no_maker = row_of(PLACEHOLDER_FOR_GREATER_OP_CODES);

Term with_makers(Term term) {
  const auto of_part = [&](size_t index) { return term.parts[index].term().makers; };
  switch (term.kind) {
    case Kind::slot: term.makers.set(); break;
    case Kind::number:
    case Kind::rounded_number: term.makers.set(no_maker); break;
    case Kind::operation: term.makers.set(row_of(term.code)); break;
    case Kind::test: term.makers = of_part(0); break;
    case Kind::either: term.makers = of_part(0) | of_part(1); break;
    case Kind::both: term.makers = of_part(0) & of_part(1); break;
  }
  return term;
}

const Graph& graph_of(Operator op) { return op.module()[op.ref().graph]; }

/// Of two conditions that must both hold, the one that rules out more.
Makers rarer(const Makers& a, const Makers& b) { return a.count() <= b.count() ? a : b; }

Term with_feeders(Term term) {
  const auto of_part = [&](size_t index) { return term.parts[index].term().feeders; };
  term.feeders.set();
  if (term.kind == Kind::test) term.feeders = of_part(0);
  if (term.kind == Kind::either) term.feeders = of_part(0) | of_part(1);
  if (term.kind == Kind::both) term.feeders = rarer(of_part(0), of_part(1));
  if (term.kind != Kind::operation) return term;
  for (const Pattern& operand : term.parts | std::views::take(2))
    term.feeders = rarer(term.feeders, operand.term().makers);
  return term;
}

/// A tensor, with what decides most attempts to match it.
class Candidate {
 public:
  [[gnu::flatten]] Candidate(const Graph& graph, ValueId id) : id_(id) {
    is_float_ = id && graph[id].fact.type == TensorType::FLOAT32;
    if (!is_float_ || !graph[id].producer) return;
    const Node& maker = graph[graph[id].producer];
    maker_ = row_of(maker.code);
    for (size_t slot = 0; slot < feeders_.size(); ++slot) {
      const ValueId operand = maker.operand(slot);
      if (operand && graph[operand].producer)
        feeders_[slot] = row_of(graph[graph[operand].producer].code);
    }
  }

  [[nodiscard]] ValueId id() const { return id_; }
  [[nodiscard]] bool may_match(const Pattern& pattern) const {
    const Term& term = pattern.term();
    return term.makers[maker_] && is_float_ &&
           (term.feeders[feeders_[0]] || term.feeders[feeders_[1]]);
  }

 private:
  ValueId id_;
  bool is_float_;
  size_t maker_ = no_maker;
  std::array<size_t, 2> feeders_{no_maker, no_maker};
};

/// A search with backtracking. Each step goes on to `rest`, and tries its next way if that fails.
class Search {
 public:
  using Rest = absl::FunctionRef<bool()>;

  [[gnu::noinline]] static std::optional<Match> find(const Pattern& pattern, Operator root,
                                                     const Candidate& result,
                                                     absl::FunctionRef<bool(const Match&)> accept) {
    Search search(root);
    if (!search.match(pattern, result, [&] { return accept(search.found_); })) return std::nullopt;
    return search.found_;
  }

 private:
  explicit Search(Operator root) : root_(root) {}

  bool match(const Pattern& pattern, const Candidate& candidate, Rest rest) {
    return candidate.may_match(pattern) && match(pattern.term(), candidate, rest);
  }

  bool match(const Term& term, const Candidate& candidate, Rest rest) {
    const Tensor tensor(root_.module(), {root_.ref().graph, candidate.id()});
    switch (term.kind) {
      case Kind::slot: return bind(term.slot, tensor, rest);
      case Kind::number: return tensor.single_float() == term.number && rest();
      case Kind::rounded_number:
        return is_about(tensor.single_float().value_or(NAN), term.number) && rest();
      case Kind::operation: return match_producer(term, tensor, rest);
      case Kind::test:
        return match(term.parts[0], candidate, [&] { return term.test(tensor) && rest(); });
      case Kind::either:
        return match(term.parts[0], candidate, rest) || match(term.parts[1], candidate, rest);
      case Kind::both:
        return match(term.parts[0], candidate,
                     [&] { return match(term.parts[1], candidate, rest); });
    }
    return false;
  }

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
    absl::InlinedVector<Candidate, 2> operands;
    for (size_t slot = 0; slot < term.parts.size(); ++slot)
      operands.emplace_back(graph_of(op), op.node().operand(slot));
    if (match_all(term.parts, operands, rest)) return true;
    if (term.code != ADD && term.code != MUL && term.code != SQUARED_DIFFERENCE) return false;
    std::swap(operands[0], operands[1]);
    return match_all(term.parts, operands, rest);
  }

  bool match_all(std::span<const Pattern> patterns, std::span<const Candidate> operands,
                 Rest rest) {
    if (patterns.empty()) return rest();
    return operands.back().may_match(patterns.back()) && match(patterns[0], operands[0], [&] {
             return match_all(patterns.subspan(1), operands.subspan(1), rest);
           });
  }

  Operator root_;
  Match found_;
};

}  // namespace

Pattern::Pattern(Term term)
    : term_(std::make_shared<const Term>(with_feeders(with_makers(std::move(term))))) {}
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
  if (!pattern.term().makers[row_of(op.code())] || op.node().results.empty()) return std::nullopt;
  const Candidate result(graph_of(op), op.node().results[0]);
  if (!result.may_match(pattern)) return std::nullopt;
  return Search::find(pattern, op, result, accept);
}

bool is_about(float value, float wanted) {
  return std::abs(value - wanted) <=
         std::max(1e-5F * std::abs(wanted), std::numeric_limits<float>::min());
}

}  // namespace shaper::rewrite::patterns
