#pragma once

// LiteRT's DISPATCH_OP runs code for an NPU. That code lies behind the flatbuffer, and the
// operator's options say where in the file.

#include <compare>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/graph.h"

namespace shaper {

struct BytecodePlace {
  uint64_t offset = 0;
  uint64_t size = 0;
  friend auto operator<=>(BytecodePlace, BytecodePlace) = default;
};

/// None for any other operator, and for one whose code is not in the file.
std::optional<BytecodePlace> find_bytecode(const Node& node);

/// Changes a copy of the options of an operator that has bytecode.
void set_bytecode_offset(std::span<uint8_t> options, uint64_t offset);

}  // namespace shaper
