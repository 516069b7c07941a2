#pragma once

#include <cstdint>
#include <string>

#include "ir/formula/dim.h"

namespace shaper {

enum class Answer : uint8_t { no, yes, unknown };

/// A statement about two Dims.
struct Condition {
  enum class Kind : uint8_t {
    equal,
    not_equal,
    at_most,
    remainder,    ///< `left % right == remainder`.
    broadcasts,   ///< They are equal, or one of them is 1.
    stretches_to  ///< They are equal, or `left` is 1.
  };

  Kind kind = Kind::equal;
  Dim left;
  Dim right;
  int64_t remainder = 0;

  friend bool operator==(const Condition&, const Condition&) = default;
};

/// For sets of conditions.
struct ConditionOrder {
  bool operator()(const Condition& a, const Condition& b) const;
};

inline Condition equal(Dim a, Dim b) { return {Condition::Kind::equal, a, b}; }
inline Condition not_equal(Dim a, Dim b) { return {Condition::Kind::not_equal, a, b}; }
inline Condition at_most(Dim a, Dim b) { return {Condition::Kind::at_most, a, b}; }
inline Condition at_least(Dim a, Dim b) { return at_most(b, a); }
inline Condition divides(Dim divisor, Dim a) { return {Condition::Kind::remainder, a, divisor}; }
inline Condition broadcasts(Dim a, Dim b) { return {Condition::Kind::broadcasts, a, b}; }
inline Condition stretches_to(Dim a, Dim b) { return {Condition::Kind::stretches_to, a, b}; }

/// Whether the condition holds for all values of its symbols, for none, or cannot be told.
Answer decide(const Condition& condition);
inline bool proven(const Condition& condition) { return decide(condition) == Answer::yes; }

/// The same statement without common factors and impossible alternatives.
Condition simplified(const Condition& condition);

/// A Python expression.
std::string to_string(const Condition& condition);

}  // namespace shaper
