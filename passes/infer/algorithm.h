#pragma once

#include "passes/infer/operation.h"

namespace shaper {

/// The tags that select a rule. Each names the operands and the options that its rule reads.
namespace ops {

// The families, whose operators share one rule. The operator table names them.
// clang-format off
struct ArgExtreme { using Options = schema::ArgMaxOptions; enum Operand : uint8_t { input, axis }; };
struct Binary { enum Operand : uint8_t { left, right }; };
struct Comparison { enum Operand : uint8_t { left, right }; };
struct ComplexPart { enum Operand : uint8_t { input }; };
struct Conversion { enum Operand : uint8_t { input }; };
/// The stored shape of the result is an attribute of the operator.
struct Declared { enum Operand : uint8_t { input }; };
/// Only the file knows the results.
struct FromFile {};
struct Loop {};
/// A code that stands for no computation.
struct NoOperator {};
struct Pad { enum Operand : uint8_t { input, paddings, fill }; };
struct Pool { using Options = schema::Pool2DOptions; enum Operand : uint8_t { input }; };
struct Random { enum Operand : uint8_t { output_shape }; };
struct Reduction { using Options = schema::ReducerOptions; enum Operand : uint8_t { input, axes }; };
struct Resize { enum Operand : uint8_t { input, size }; };
struct SameShape { enum Operand : uint8_t { input }; };
struct Segments { enum Operand : uint8_t { input, ids, segments }; };
struct Selection { enum Operand : uint8_t { condition, when_true, when_false }; };
struct Suppression { enum Operand : uint8_t { boxes, scores, max_count }; };
struct Unary { enum Operand : uint8_t { input }; };
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define OPERATOR(name, code, options, rule, traits, results, required, arity, ...) \
  struct name {                                                                    \
    using Own = name;                                                              \
    using RuleTag = rule;                                                          \
    using Options = schema::options;                                               \
    enum Operand : uint8_t { __VA_ARGS__ };                                        \
  };
#include "ir/operators/operators.def"
#undef OPERATOR
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace ops

/// The per-operator visitor. Its visits are in rules/, by family; a row of the operator table
/// whose visit is missing fails the build.
struct Algorithm {
#define OPERATOR(name, ...) static void visit(Op<ops::name>& op);
#include "ir/operators/operators.def"
#undef OPERATOR

  static void visit(Op<ops::ArgExtreme>& op);
  static void visit(Op<ops::Binary>& op);
  static void visit(Op<ops::Comparison>& op);
  static void visit(Op<ops::ComplexPart>& op);
  static void visit(Op<ops::Conversion>& op);
  static void visit(Op<ops::Declared>& op);
  static void visit(Op<ops::FromFile>& op);
  static void visit(Op<ops::Loop>& op);
  static void visit(Op<ops::NoOperator>& op);
  static void visit(Op<ops::Pad>& op);
  static void visit(Op<ops::Pool>& op);
  static void visit(Op<ops::Random>& op);
  static void visit(Op<ops::Reduction>& op);
  static void visit(Op<ops::Resize>& op);
  static void visit(Op<ops::SameShape>& op);
  static void visit(Op<ops::Segments>& op);
  static void visit(Op<ops::Selection>& op);
  static void visit(Op<ops::Suppression>& op);
  static void visit(Op<ops::Unary>& op);
};

/// Runs the visit of one row or family.
template <class Tag>
void visit_as(Operation& operation) {
  Op<Tag> op(operation);
  Algorithm::visit(op);
}

/// Runs the visit for an operation's code.
void dispatch(Operation& operation);

}  // namespace shaper
