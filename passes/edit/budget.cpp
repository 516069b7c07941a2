#include "passes/edit/budget.h"

#include <algorithm>

namespace shaper {
namespace {

/// Bytes of computed constants: this many, and so many more for each byte of the model's own.
constexpr double base_bytes = 0x1p26;
constexpr double bytes_per_stored_byte = 32;
constexpr double base_steps = 0x1p29;
constexpr double steps_per_stored_byte = 128;
/// Storage frees nothing, so a long chain of steps into one operator must stop somewhere.
constexpr double least_copied_bytes = 0x1p28;
constexpr double copies_per_stored_byte = 8;
/// Copies may make a model larger by this many bytes, or by this share if that is more.
constexpr double least_growth = 0x1p22;
constexpr double growth_per_stored_byte = 0.125;
/// The same, where shared weights are kept.
constexpr double least_slight_growth = 0x1p12;
constexpr double slight_growth_per_stored_byte = 0x1p-6;

double buffer_size(Tensor constant) { return static_cast<double>(constant.buffer().size()); }

}  // namespace

Budget::Budget(const Module& module) {
  std::unordered_set<const uint8_t*> held;
  double stored = 0;
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values()) {
      const Bytes data = module.data(value.buffer);
      if (data.empty()) continue;
      if (held.insert(data.data()).second) {
        stored += static_cast<double>(data.size());
      } else {
        note_shared(data);
      }
    }
  }
  bytes_ = base_bytes + bytes_per_stored_byte * stored;
  steps_ = base_steps + steps_per_stored_byte * stored;
  copied_bytes_ = std::max(least_copied_bytes, copies_per_stored_byte * stored);
  growth_ = std::max(least_growth, growth_per_stored_byte * stored);
  growth_for_weights_ =
      growth_ - std::max(least_slight_growth, slight_growth_per_stored_byte * stored);
}

bool Budget::spend(double bytes, double steps) {
  if (bytes > bytes_ || steps > steps_) return false;
  bytes_ -= bytes;
  steps_ -= steps;
  return true;
}

double Budget::growth_by_copy(Tensor constant) const {
  const bool is_replaced = constant.has_one_reader() && !shared_.contains(constant.buffer().data());
  return is_replaced ? 0 : buffer_size(constant);
}

bool Budget::allows_copy(Tensor constant) const {
  const double left =
      keeps_shared_weights_ ? std::max(growth_ - growth_for_weights_, 0.0) : growth_;
  return growth_by_copy(constant) <= left && buffer_size(constant) <= copied_bytes_;
}

bool Budget::allows_common_copy(Tensor constant) const {
  return allows_copy(constant) || (!shared_.contains(constant.buffer().data()) &&
                                   buffer_size(constant) <= std::min(growth_, copied_bytes_));
}

void Budget::book_copy(Tensor constant) {
  growth_ = std::max(growth_ - growth_by_copy(constant), 0.0);
  copied_bytes_ -= buffer_size(constant);
  note_shared(constant.buffer());
}

bool Budget::spend_on_copy(Tensor constant) {
  if (!allows_copy(constant)) return false;
  book_copy(constant);
  return true;
}

}  // namespace shaper
