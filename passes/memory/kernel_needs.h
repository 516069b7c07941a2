#pragma once

// What TFLite Micro's kernels take from the arena, beside the tensors.

#include <vector>

#include "ir/handles.h"

namespace shaper::memory {

/// Each buffer in the arena's head, and each that a kernel keeps, starts at a multiple of this.
inline constexpr uint64_t arena_alignment = 16;

/// A way to compile the runtime. A `MicroBuild` stands for one or several.
enum class Flavor : uint8_t {
  host64,
  arm32,
  cmsis_plain,
  cmsis_dsp,
  cmsis_dsp_by_arm_compiler,
  cmsis_helium,
};

constexpr bool has_cmsis_nn(Flavor flavor) { return flavor >= Flavor::cmsis_plain; }

/// The size of one of the runtime's structures.
struct StructSize {
  uint64_t host64 = 0;
  uint64_t arm32 = host64;
  uint64_t cmsis_nn = arm32;

  [[nodiscard]] constexpr uint64_t in(Flavor flavor) const {
    if (flavor == Flavor::host64) return host64;
    return has_cmsis_nn(flavor) ? cmsis_nn : arm32;
  }
};

inline constexpr StructSize pointer_size{8, 4};
/// The runtime has one of these for each operator, and one for each tensor.
inline constexpr StructSize node_size{64, 32};
inline constexpr StructSize eval_tensor_size{24, 12};

struct KernelNeeds {
  /// False for an operator whose kernel is not known here. The rest is then empty.
  bool is_known = true;
  uint64_t options = 0;  ///< As the runtime has parsed them.
  uint64_t options_alignment = 1;
  uint64_t initialized = 0;  ///< What the kernel keeps from before any is prepared,
  uint64_t prepared = 0;     ///< and from when it is itself.
  /// The buffers that it needs while it runs, which the runtime places itself.
  std::vector<uint64_t> scratch{};

  /// Adds to what it keeps when it is prepared.
  void keep(uint64_t bytes, uint64_t times = 1) {
    prepared += times * round_up(bytes, arena_alignment);
  }
};

KernelNeeds kernel_needs(Operator op, Flavor flavor);
/// Just its `scratch`.
std::vector<uint64_t> scratch_needs(Operator op, Flavor flavor);
/// What a known kernel needs only while it is prepared.
uint64_t temporary_bytes(Operator op, Flavor flavor);

/// What an operator adds to the arena's tail, with its results.
uint64_t persistent_bytes(Operator op, Flavor flavor);

/// For a `TfLiteTensor` with its quantisation. 0 for a null handle.
uint64_t description_bytes(Tensor tensor, Flavor flavor);

/// These give 0 for what is unknown, and are bounded so that sums cannot overflow.
uint64_t elements_in(Tensor tensor);
uint64_t size_along(Tensor tensor, size_t axis);
/// Without padding. Packed types get a byte for each element, and a handle is an integer.
uint64_t runtime_bytes(Tensor tensor);

}  // namespace shaper::memory
