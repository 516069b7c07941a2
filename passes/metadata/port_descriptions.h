#pragma once

// `TFLITE_METADATA`, which describes each input and output of the first subgraph by its position.

#include <optional>
#include <span>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

enum class Side : uint8_t { inputs, outputs };

/// What stands at one position after an edit.
struct PortHistory {
  enum class Change : uint8_t { none, type, layout };

  std::optional<size_t> old_position;  ///< Nothing for a new tensor.
  Change change = Change::none;
  std::string_view name{};  ///< Of a new tensor.
};

/// Keeps what is still true of each port, and gives a new one just its name. Metadata that is
/// damaged or has unknown fields is dropped, with a warning.
void follow_port_descriptions(Module& module, Side side, size_t old_count,
                              std::span<const PortHistory> ports, const Listener& listener);

}  // namespace shaper
