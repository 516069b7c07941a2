#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/id.h"

namespace shaper {

/// The builds of TFLite Micro whose arenas differ.
enum class MicroBuild : uint8_t {
  host64,        ///< The reference kernels on a 64-bit host.
  arm32,         ///< Those on 32-bit Arm.
  cmsis_nn,      ///< CMSIS-NN's, by GCC or Clang, for a core without Helium.
  cmsis_nn_any,  ///< Also with Helium or by Arm Compiler, which can take much more.
};

inline constexpr std::array micro_builds{MicroBuild::host64, MicroBuild::arm32,
                                         MicroBuild::cmsis_nn, MicroBuild::cmsis_nn_any};

constexpr std::string_view name_of(MicroBuild build) {
  constexpr auto names =
      std::to_array<std::string_view>({"host64", "arm32", "cmsis_nn", "cmsis_nn_any"});
  return names.at(static_cast<size_t>(build));
}

constexpr std::optional<MicroBuild> micro_build_named(std::string_view name) {
  for (const MicroBuild build : micro_builds) {
    if (name_of(build) == name) return build;
  }
  return std::nullopt;
}

/// The arena with which each build allocates and runs a model.
struct ArenaBytes {
  uint64_t host64 = 0;
  uint64_t arm32 = 0;
  uint64_t cmsis_nn = 0;
  uint64_t cmsis_nn_any = 0;
};

struct ArenaSizes {
  std::optional<ArenaBytes> bytes{};
  std::string why_unknown{};  ///< If there are none. Names from the model are quoted in it.
};

/// A bound on the arena's head, or on all of it.
struct MemoryBudget {
  uint64_t bytes = 0;
  bool is_for_whole_arena = false;
  std::optional<MicroBuild> build{};  ///< Without one, the first three must all fit.
};

/// A tensor's place in the arena.
struct MemoryBlock {
  ValueRef value;
  /// The operators of the first subgraph from which and up to which it holds the tensor.
  uint32_t first = 0;
  uint32_t last = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;  ///< With its padding.
};

/// What computing layers in strips has cost.
struct StripWork {
  size_t added_operators = 0;
  int64_t macs_before = 0;
  int64_t added_macs = 0;
};

/// Where the tensors of a static model lie.
struct MemoryPlan {
  /// Two that are alive at once overlap only where an operator works in place, or is a view.
  std::vector<MemoryBlock> blocks;
  uint64_t bytes = 0;        ///< The arena's head.
  uint64_t lower_bound = 0;  ///< For any placement in this order of operators.
  /// What TFLite Micro's own planner needs for the model as it was before planning.
  uint64_t unplanned_bytes = 0;
  bool is_stored = false;               ///< Otherwise it shows what that planner will do.
  std::optional<uint64_t> whole_arena;  ///< Of TFLite Micro on a 64-bit host.
  StripWork strips;
};

}  // namespace shaper
