#pragma once

// What a Model tells of itself. These are copies, which outlive it and do not follow its changes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "circle_shaper/error.h"

namespace shaper {

/// Numbers for the names in formulas.
using SizeValues = std::map<std::string, int64_t>;

/// One dimension of a tensor, or an amount that depends on dimensions.
struct Size {
  std::optional<int64_t> number;  ///< Nothing if it is dynamic.
  std::string formula;  ///< A Python expression; for a number, its digits; `?` if it is unknown.

  /// Right for values that meet the model's requirements. Throws UsageError if a name has no value.
  [[nodiscard]] int64_t evaluate(const SizeValues& values) const;
  friend bool operator==(const Size&, const Size&) = default;
};

struct TensorInfo {
  size_t subgraph = 0;
  size_t index = 0;
  std::string name;
  std::string type;                        ///< As the schema has it: `FLOAT32`.
  std::optional<std::vector<Size>> shape;  ///< Nothing if it is unranked.
  std::vector<float> scales{};             ///< One, or one a channel; none without quantisation.
  std::vector<int64_t> zero_points{};

  /// `[batch,224,224,3]`, or `[*]` if it is unranked.
  [[nodiscard]] std::string shape_text() const;
  friend bool operator==(const TensorInfo&, const TensorInfo&) = default;
};

/// What an operator or a subgraph costs, with all that it calls.
struct CostInfo {
  Size macs;
  Size weight_bytes;
  Size peak_bytes;  ///< Of the tensors that are alive at once.
};

/// One operator of a subgraph. Tensors are given by their indices; an omitted one is nothing.
struct OperationInfo {
  size_t subgraph = 0;
  size_t index = 0;
  std::string kind;  ///< As the schema has it: `CONV_2D`.
  std::string custom_name;
  int32_t version = 1;
  std::vector<std::optional<size_t>> inputs;
  std::vector<std::optional<size_t>> outputs;
  CostInfo cost;
};

struct SignatureInfo {
  struct Port {
    std::string name;
    TensorInfo tensor;
  };

  std::string key;
  size_t subgraph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// What must hold of the dynamic dimensions for the model to run.
struct RequirementInfo {
  std::string condition;  ///< A Python expression.
  Location location;      ///< The operator that needs it. For an assumption, just the subgraph.

  /// Throws UsageError if a name has no value.
  [[nodiscard]] bool holds(const SizeValues& values) const;
};

/// A language model as its runtime will see it. Lengths are in tokens.
struct LanguageModelInfo {
  std::optional<int64_t> context{};         ///< Nothing for a dynamic model outside a bundle.
  std::optional<int64_t> cache_length{};    ///< As it is stored; nothing if it is dynamic.
  bool can_be_lowered = false;              ///< Whether a smaller context on loading saves time.
  std::vector<int64_t> prefill{};           ///< Ascending; empty if the length is dynamic.
  std::optional<int64_t> longest_prompt{};  ///< In LiteRT-LM; nothing outside a bundle.
  uint64_t cache_bytes_per_token = 0;
  uint64_t fixed_state_bytes = 0;  ///< Of ring buffers and convolution states.
};

/// A tensor that calibration observes.
struct CalibrationPoint {
  size_t subgraph = 0;
  size_t tensor = 0;
  /// Unless it is 0, the statistics of the tensor's rows of this length are wanted too.
  size_t channels = 0;
};

/// What a tensor has held in all runs on samples.
struct Observation {
  size_t subgraph = 0;
  size_t tensor = 0;
  /// Without its infinite elements, unless it is an input.
  float min = 0;
  float max = 0;
  /// For each channel. They may be left empty.
  std::vector<float> means{};
  std::vector<float> mean_squares{};
  /// A narrower range that gives less error in 8 bits, if there is one.
  float clipped_min = min;
  float clipped_max = max;
};

/// The whole arena that TFLite Micro needs, for each of its builds.
struct ArenaInfo {
  std::optional<uint64_t> host64{};        ///< The reference kernels on a 64-bit host.
  std::optional<uint64_t> arm32{};         ///< Those on 32-bit Arm.
  std::optional<uint64_t> cmsis_nn{};      ///< CMSIS-NN by GCC or Clang, without Helium.
  std::optional<uint64_t> cmsis_nn_any{};  ///< CMSIS-NN on any core, by any compiler.
  std::string why_unknown{};               ///< Empty if there are figures.
};

/// Where the tensors lie in the arena.
struct MemoryPlanInfo {
  struct Block {
    size_t subgraph = 0;
    size_t tensor = 0;
    uint64_t offset = 0;
    uint64_t bytes = 0;
    size_t first = 0;  ///< It is alive from this operator of subgraph 0 up to `last`.
    size_t last = 0;
  };

  uint64_t bytes = 0;
  uint64_t lower_bound = 0;             ///< For any placement in this order of operators.
  uint64_t unplanned_bytes = 0;         ///< What TFLite Micro's own planner needs.
  std::optional<uint64_t> whole_arena;  ///< `ArenaInfo::host64`, if there is one.
  std::vector<Block> blocks;
};

}  // namespace shaper
