#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/handles.h"

namespace shaper {

struct TargetTable;

/// Why a target does not take an operator.
struct Obstacle {
  enum class Kind : uint8_t { no_kernel, type, rank, limit, version };

  Kind kind;
  std::string reason;
  std::string advice;
};

/// Where a model is going: a file format, and perhaps a runtime or delegate.
class Target {
 public:
  Target(Format format) : format_(format) {}  // NOLINT(*-explicit-*): a format is a target.
  /// `litert`, or `litert:2.14` for an older release. Throws BadRequest for another name, or a
  /// format that the target does not read.
  static Target named(std::string_view name, Format format);
  /// Nothing for one that reads both.
  static std::optional<Format> format_read_by(std::string_view name);

  [[nodiscard]] Format format() const { return format_; }
  /// Null if only the format is known.
  [[nodiscard]] const TargetTable* table() const { return table_; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_delegate() const;
  /// The runtime under a delegate; otherwise the target itself.
  [[nodiscard]] Target runtime() const;
  /// For a model whose inputs will be made static later. That the target takes only static shapes
  /// is then no obstacle, and so no reason to lower an operator or hold back a rewrite.
  [[nodiscard]] Target for_draft() const;

  /// Whether it has a kernel for some form of this builtin operator.
  [[nodiscard]] bool has(OpCode code) const;
  /// Likewise for data of this type and rank. Only `obstacle` knows of further limits.
  [[nodiscard]] bool has(OpCode code, TensorType type, size_t rank = 0) const;
  [[nodiscard]] size_t highest_rank(OpCode code) const;
  [[nodiscard]] std::optional<Obstacle> obstacle(Operator op) const;

 private:
  [[nodiscard]] std::optional<Obstacle> version_obstacle(Operator op) const;

  Format format_;
  const TargetTable* table_ = nullptr;
  std::string release_;
  bool is_for_draft_ = false;
};

}  // namespace shaper
