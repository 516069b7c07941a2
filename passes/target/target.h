#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/handles.h"
#include "passes/target/obstacle.h"
#include "passes/target/releases.h"

namespace shaper {

/// Where a model is going: a file format, and perhaps a runtime or delegate.
class Target {
 public:
  Target(Format format) : format_(format) {}  // NOLINT(*-explicit-*): a format is a target.
  /// `litert`, or `litert:2.14` for an older release. Throws BadRequest for another name, or a
  /// format that the target does not read.
  static Target named(std::string_view name, Format format);
  /// What a file is for if nobody says: LiteRT with its GPU accelerator, or onert.
  static Target default_for(Format format);
  /// Nothing for one that reads both.
  static std::optional<Format> format_read_by(std::string_view name);

  /// The same target for a model that LiteRT-LM runs, which has kernels of its own.
  [[nodiscard]] Target in_litert_lm() const;
  /// `litert-lm` and `mediapipe` are programs that take a whole file. They judge operators as the
  /// default target does, and the model by language_breaches.h and mediapipe_breaches.h.
  [[nodiscard]] bool is_program() const { return !program_.empty(); }
  [[nodiscard]] bool is_litert_lm() const;
  [[nodiscard]] bool is_mediapipe() const;

  friend bool operator==(const Target&, const Target&) = default;

  [[nodiscard]] Format format() const { return format_; }
  /// Null if only the format is known.
  [[nodiscard]] const TargetTable* table() const { return table_; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_named() const { return is_named_; }
  [[nodiscard]] bool is_delegate() const;
  /// Whether the model does not load if the delegate leaves an operator to the CPU.
  [[nodiscard]] bool needs_whole_delegation() const { return is_in_litert_lm_ && is_delegate(); }
  /// The runtime under a delegate; otherwise the target itself.
  [[nodiscard]] Target runtime() const;

  /// Whether it has a kernel for some form of this builtin operator.
  [[nodiscard]] bool has(OpCode code) const;
  /// Likewise for data of this type and rank. Only `obstacles` knows of further limits.
  [[nodiscard]] bool has(OpCode code, TensorType type, size_t rank = 0) const;
  [[nodiscard]] size_t highest_rank(OpCode code) const;

  /// All that is in the operator's way: in the format, on a delegate, and on the runtime that may
  /// get it. What a delegate would get wrong counts only if it takes the operator.
  [[nodiscard]] Obstacles obstacles(Operator op) const;
  /// A quick test that is true wherever one of those is a wrong form.
  [[nodiscard]] bool may_misread(Operator op) const;
  /// The first of the worst.
  [[nodiscard]] std::optional<Obstacle> obstacle(Operator op) const;

  /// Null unless it is, or without a name may be, a runtime whose kernels have been timed.
  [[nodiscard]] const speed::Speeds* speeds() const;
  /// Why such a runtime does not hand the operator to its own delegate. That is no obstacle.
  [[nodiscard]] std::optional<Obstacle> why_on_reference_kernel(Operator op) const;

 private:
  [[nodiscard]] int32_t highest_version(const TargetTable& table, OpCode code) const;
  [[nodiscard]] bool came_later(const TargetTable& table, OpCode code, TensorType type) const;
  [[nodiscard]] bool holds(const Limit& limit) const;
  void add_obstacles(const TargetTable& table, Operator op, Obstacles& found,
                     bool only_wrong = false) const;

  Format format_;
  const TargetTable* table_ = nullptr;
  Release release_ = newest_release;
  bool names_release_ = false;
  bool is_named_ = false;
  std::string_view program_;
  bool is_in_litert_lm_ = false;
};

/// Whether these obstacles of an operator make a delegate leave it to the CPU.
bool is_left_to_cpu(const Obstacles& obstacles);

}  // namespace shaper
