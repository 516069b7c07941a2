#pragma once

#include <optional>
#include <vector>

#include "passes/memory/kernel_needs.h"
#include "passes/memory/layer.h"

namespace shaper::memory {

/// With what each copy of it takes from the arena.
struct StackedLayer : Layer {
  StackedLayer(Layer layer, Flavor flavor);

  uint64_t tail_bytes = 0;
  uint64_t scratch_bytes = 0;
};

/// Operators that follow each other in the schedule, with axes that agree.
struct Stack {
  std::vector<const StackedLayer*> layers;
  /// For each layer, whether its result is needed after the last of them.
  std::vector<bool> is_kept;

  friend bool operator==(const Stack&, const Stack&) = default;
};

/// The operators that compute a stack strip by strip, and join the strips of each kept result.
/// The search measures such programs, and the editor writes the best.
class StripProgram {
 public:
  /// Each kept result must have at least `strips` rows.
  StripProgram(const Stack& stack, int64_t strips);

  /// The most bytes that are alive at once. Of the tensors from before the stack, it counts those
  /// that `ends_here`.
  [[nodiscard]] uint64_t peak(const std::function<bool(Tensor)>& ends_here) const;
  /// What it costs beyond the stack as it was, in multiply-accumulates or their like.
  [[nodiscard]] double extra_work() const { return extra_work_; }
  /// Likewise, in bytes of the arena's tail.
  [[nodiscard]] uint64_t extra_tail(Flavor flavor) const;
  [[nodiscard]] size_t size() const { return steps_.size(); }

  /// False if the target objects.
  bool write(Editor& editor) const;

 private:
  using PieceId = uint32_t;
  using PieceIds = absl::InlinedVector<PieceId, 4>;

  /// Some rows of a tensor, or all of one from before the stack.
  struct Piece {
    Tensor of;
    std::optional<size_t> axis{};
    Rows rows{};
  };
  struct Step {
    enum class Kind : uint8_t { slice, layer, join };

    Kind kind;
    PieceIds operands;
    PieceId result;
    const StackedLayer* layer = nullptr;
  };

  [[nodiscard]] std::optional<size_t> layer_making(Tensor tensor) const;
  [[nodiscard]] Rows share_of(size_t layer, int64_t strip, int64_t strips) const;
  [[nodiscard]] std::vector<Rows> needed_rows(int64_t strip, int64_t strips) const;
  [[nodiscard]] uint64_t bytes_of_piece(PieceId piece) const;
  void add_strip(int64_t strip, int64_t strips);
  PieceId add(Step::Kind kind, PieceIds operands, const Piece& result,
              const StackedLayer* layer = nullptr);
  PieceId whole(Tensor tensor);
  PieceId cut(PieceId piece, size_t axis, Rows rows);
  PieceId join(std::span<const PieceId> parts);
  Tensor write_layer(Patch& patch, const Step& step, std::vector<Tensor> operands) const;

  Stack stack_;
  std::vector<Piece> pieces_;
  std::vector<Step> steps_;
  std::map<ValueId, PieceId> sources_;
  /// For each kept result: its strips, and in the end the whole.
  std::vector<std::vector<PieceId>> parts_;
  double extra_work_ = 0;
};

}  // namespace shaper::memory
