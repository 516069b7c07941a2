#pragma once

// Keeps `TFLITE_METADATA` true when the first subgraph gets other inputs or outputs.

#include <optional>
#include <span>

#include "ir/handles.h"
#include "ir/support/diagnostics.h"
#include "passes/metadata/normalization.h"

namespace shaper {

/// How a new input or output relates to an old one.
struct Kinship {
  /// Each says less than those before it.
  enum class Values : uint8_t {
    same,
    reencoded,      ///< The same real numbers, in another type or scale.
    scaled,         ///< An input that holds the same image, by `map` and perhaps at another size.
    rescored,       ///< An output with other scores for the same classes.
    class_numbers,  ///< An output whose elements are places along the old one's last axis.
    class_scores,   ///< The reverse.
  };

  Values values = Values::same;
  bool has_same_axes = true;
  ChannelMap map{};  ///< From the old numbers to the new ones.
};

/// What stands at one position after an edit.
struct PortHistory {
  Tensor tensor;
  std::optional<size_t> old_position{};  ///< Nothing for one that has no kin.
  Kinship kinship{};
  Record own{};  ///< What a joined model says of it, which comes first.
};

/// Keeps what is still true of each port, and gives one without kin just its name. `old` are the
/// ports of the first subgraph before the edit.
void follow_port_descriptions(Module& module, Side side, const std::vector<ValueId>& old,
                              std::span<const PortHistory> ports, const Listener& listener);

/// After that, for a join: takes over the files that the records in `ports` name, and if those are
/// all that `part` has on this side, what it says of them together.
void adopt_descriptions(Module& module, Side side, std::span<const PortHistory> ports,
                        const Module& part);

}  // namespace shaper
