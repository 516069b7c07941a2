#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace shaper {

struct Limit;
struct TargetTable;
namespace speed {
struct Speeds;
}  // namespace speed

/// From mildest to worst.
enum class Severity : uint8_t {
  slow,     ///< A delegate leaves it to the CPU.
  missing,  ///< It is refused with an error.
  wrong,    ///< Other values, a crash, or a failure to load once a delegate has accepted it.
};

/// Why a target does not take an operator. It points into a table, and owns nothing.
struct Obstacle {
  enum class Kind : uint8_t { no_kernel, type, rank, limit, version };

  Kind kind;
  Severity severity;
  const TargetTable* table = nullptr;  ///< Null where the file format is in the way.
  const Limit* limit = nullptr;        ///< For `Kind::limit`.
  int32_t found = 0;                   ///< The operator's type, rank or version.
  /// The rank or version that is taken. Without a kernel, above 0 if a later release has one.
  int32_t highest = 0;

  /// Completes "the target ...".
  [[nodiscard]] std::string reason() const;
  /// May be empty.
  [[nodiscard]] std::string_view advice() const;

  /// The same table and kind, and the same limit, which several rows may list.
  friend bool operator==(const Obstacle& a, const Obstacle& b);
};

using Obstacles = absl::InlinedVector<Obstacle, 4>;

}  // namespace shaper
