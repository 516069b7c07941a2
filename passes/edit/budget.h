#pragma once

#include <cstdint>
#include <unordered_set>

#include "ir/handles.h"

namespace shaper {

/// What new constants may cost in one run. It grows with the model's own constants, so a large
/// model folds in full, and a small file cannot demand much time or memory. What does not fit stays
/// as it is, to be computed at run time.
///
/// Amounts are reals, so that products of sizes cannot overflow.
class Budget {
 public:
  explicit Budget(const Module& module);

  /// Books a computed constant. A step is about one multiplication and addition. Takes both
  /// amounts, or neither if one of them is more than is left.
  [[nodiscard]] bool spend(double bytes, double steps);

  /// Whether a changed copy of a plain constant, for one of its readers, fits.
  ///
  /// The copy of a constant with one reader replaces it, and costs only memory. The copy of a
  /// shared one, such as a tied embedding or the weights of an unrolled loop, also makes the model
  /// larger.
  [[nodiscard]] bool allows_copy(Tensor constant) const;
  /// Likewise for one copy that all readers of the tensor are likely to take.
  [[nodiscard]] bool allows_common_copy(Tensor constant) const;
  /// Books such a copy, whether it fits or not.
  void book_copy(Tensor constant);
  /// Books it only if it fits.
  [[nodiscard]] bool spend_on_copy(Tensor constant);
  /// While this is on, copies of shared constants may add only a little, as those of biases do.
  void keep_shared_weights(bool keeps) { keeps_shared_weights_ = keeps; }
  /// Tells it that more than one tensor now holds this data.
  void note_shared(Bytes data) { shared_.insert(data.data()); }

  /// What copies may still add to the model's size. A dropped patch gives its share back, though
  /// not the time and memory that it took.
  [[nodiscard]] double growth_left() const { return growth_; }
  void restore_growth(double left) { growth_ = left; }

 private:
  [[nodiscard]] double growth_by_copy(Tensor constant) const;

  /// Data that several tensors hold, in any subgraph, or that has been copied before.
  std::unordered_set<const uint8_t*> shared_;
  double bytes_ = 0;
  double steps_ = 0;
  double copied_bytes_ = 0;
  double growth_ = 0;
  double growth_for_weights_ = 0;  ///< The part of it that `keep_shared_weights` holds back.
  bool keeps_shared_weights_ = false;
};

}  // namespace shaper
