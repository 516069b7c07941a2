#pragma once

// What the patches for weights and those for integer activations have in common.

#include <absl/functional/function_ref.h>

#include <map>
#include <string>

#include "passes/edit/editor.h"
#include "passes/quantize/encoder.h"

namespace shaper::quantize {

/// Whether operators of its kind have one of this name.
bool has_option(Operator op, std::string_view name);

/// Applies the patches of quantising. Unlike other requested edits, they may bring in nothing that
/// the target lacks: a layer rather stays as it is.
class Applier {
 public:
  /// What becomes of a patch that leaves a new operator to the CPU. That may also be the price of
  /// lowering a worse obstacle. Where the model would then not load, it is always refused.
  enum class Slow : uint8_t { allowed, refused };
  enum class Run : uint8_t { trial, for_good };
  /// Returns the new tensor that must still be read once the patch is lowered, if any.
  using Build = absl::FunctionRef<Tensor(Patch&)>;

  explicit Applier(Editor& editor) : editor_(editor) {}

  [[nodiscard]] Editor& editor() const { return editor_; }

  /// Why the patch in the place of `op` is not taken; empty if it is.
  std::string apply(Operator op, Build build, Slow slow, Run run = Run::for_good);

  /// What identifies a tensor that later patches of the same graph can use again.
  enum class Use : uint8_t { weights, widened, integers };
  using Key = std::tuple<Use, size_t, size_t, size_t>;
  /// The tensor that an applied patch has made for this key, or else a new one.
  Tensor shared(Patch& patch, const Key& key, absl::FunctionRef<Tensor()> make);
  /// The constant for new weights. It takes the name of `old`.
  Tensor weights(Patch& patch, Tensor old, const Encoded& encoded);

  /// A list of floats. Equal ones share a buffer, also between subgraphs.
  Tensor floats(Patch& patch, const std::vector<float>& numbers);

  /// Has `made` take the name of `old`, if the patch is applied and `old` goes.
  void succeed(Tensor old, Tensor made) { new_successions_.emplace_back(old, made); }
  /// Call after the last patch.
  void pass_names_on();

 private:
  using Shared = std::map<std::pair<GraphId, Key>, Tensor>;

  BufferId buffer_of(Bytes data);

  Editor& editor_;
  std::map<std::pair<const uint8_t*, size_t>, BufferId> buffers_;
  std::map<std::string_view, BufferId> lists_;
  Shared shared_;
  Shared new_shared_;
  std::vector<std::pair<Tensor, Tensor>> successions_;
  std::vector<std::pair<Tensor, Tensor>> new_successions_;
};

}  // namespace shaper::quantize
