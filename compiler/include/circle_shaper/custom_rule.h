#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace shaper {

/// A size inside a rule: a number, a formula or unknown. The same code serves all three. It is
/// valid only while the rule runs.
class Extent {
 public:
  Extent(int64_t number) : offset_(number) {}  // NOLINT(*-explicit-*): numbers are Extents.
  /// For a size that only a run can tell.
  static Extent unknown();

  [[nodiscard]] std::optional<int64_t> number() const;

  friend Extent operator+(Extent a, Extent b);
  friend Extent operator-(Extent a, Extent b);
  friend Extent operator*(Extent a, Extent b);
  friend Extent floor_div(Extent a, Extent b);
  friend Extent min(Extent a, Extent b);
  friend Extent max(Extent a, Extent b);

 private:
  friend struct ExtentAccess;

  int64_t offset_ = 0;
  const void* formula_ = nullptr;
};

using Extents = std::vector<Extent>;

class Operation;

/// One custom operator, as its rule sees it. A result that the rule does not set is unranked.
/// Results keep their stored types.
class CustomCall {
 public:
  explicit CustomCall(Operation& operation) : operation_(operation) {}

  [[nodiscard]] size_t operand_count() const;
  [[nodiscard]] size_t result_count() const;
  /// Nothing if the operand is unranked or omitted.
  [[nodiscard]] std::optional<Extents> shape(size_t operand) const;
  /// The elements of a small integer operand; nothing if even their count is unknown.
  [[nodiscard]] std::optional<Extents> values(size_t operand) const;

  /// The operator's custom options as they are stored.
  [[nodiscard]] std::span<const uint8_t> options() const;
  /// An integer or boolean from options that are a FlexBuffer map.
  [[nodiscard]] std::optional<int64_t> option(std::string_view name) const;

  /// Stops inference with an Error if the two cannot be equal; otherwise makes it a requirement.
  void require_equal(Extent a, Extent b, std::string_view why);
  /// Stops inference with an Error that names the operator.
  [[noreturn]] void refuse(std::string_view why) const;
  void set_shape(size_t result, const Extents& shape);

 private:
  Operation& operation_;
};

/// Must give the same answer whenever it is asked the same.
using CustomRule = std::function<void(CustomCall&)>;

}  // namespace shaper
