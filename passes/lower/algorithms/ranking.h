#pragma once

// Taking the best, k times: what top-k and all kinds of non-maximum suppression come to.
//
//     place = ARG_MAX(keys)
//     keys  = SELECT_V2(what the choice rules out, -inf, keys)

#include <absl/functional/function_ref.h>

#include "passes/lower/forms.h"

namespace shaper::lower {

/// Lists of candidates, with FLOAT32 keys in the shape `[candidates, lists]`. Of equal keys the
/// first is the best. A key of -inf stands for a candidate that is out.
class Ranking {
 public:
  struct Picks {
    Tensor places;  ///< INT32, `[count, lists]`.
    /// `[count, 1]`, only for a single list: each key as it was when it was taken. Once all
    /// candidates are out it is -inf, and its place is 0.
    Tensor keys;
  };

  /// Each of `tie_breakers` is finite, and decides among the candidates that are equal so far.
  Ranking(Patch& patch, Tensor keys, Tensors tie_breakers = {});

  /// After each pick, `rule_out` gets its place and changes the keys for the next one.
  Picks take(int64_t count, absl::FunctionRef<void(Tensor place)> rule_out);
  /// The places of the `count` best of each list.
  Tensor take(int64_t count);

  /// The place of each list's best candidate, `[lists]`.
  [[nodiscard]] Tensor best() const;
  /// Flags for the candidates at these places.
  [[nodiscard]] Tensor is_at(Tensor place) const;
  void strike(Tensor flags) { keys_ = where(patch_, flags, out_, keys_); }

  [[nodiscard]] Tensor keys() const { return keys_; }
  void set_keys(Tensor keys) { keys_ = keys; }

 private:
  Patch& patch_;
  Tensor keys_;
  Tensors tie_breakers_;
  Tensor out_;
  Tensor axis_;
  Tensor places_;
};

/// The key of a candidate that is out.
Tensor key_of_none(Patch& patch);
/// Keys in the order of these floats, of which none is out: not even those of -inf and NaN.
Tensor keys_for(Patch& patch, Tensor values);
/// Equal tensors as one, along a new first axis.
Tensor stacked(Patch& patch, const Tensors& pieces);
/// How many of a column of flags are set, as FLOAT32.
Tensor count_flags(Patch& patch, Tensor flags);
/// Of each row of a matrix, the elements at that row's `places`.
Tensor pick_in_rows(Patch& patch, Tensor rows, Tensor places);

}  // namespace shaper::lower
