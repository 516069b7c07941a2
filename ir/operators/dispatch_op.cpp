#include "ir/operators/dispatch_op.h"

#include <flatbuffers/flexbuffers.h>

#include <vector>

#include "ir/support/diagnostics.h"

namespace shaper {

std::optional<BytecodePlace> find_bytecode(const Node& node) {
  if (node.custom_name != "DISPATCH_OP" || node.custom_options.empty()) return std::nullopt;
  // A copy is aligned, as the options in a file need not be.
  const std::vector<uint8_t> bytes(node.custom_options.begin(), node.custom_options.end());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) return std::nullopt;
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  if (map.Keys().size() != map.size()) return std::nullopt;
  const flexbuffers::Reference offset = map["bytecode_offset"];
  const flexbuffers::Reference size = map["bytecode_size"];
  if (!offset.IsIntOrUint() || !size.IsIntOrUint() || offset.AsUInt64() <= 1) return std::nullopt;
  return BytecodePlace{.offset = offset.AsUInt64(), .size = size.AsUInt64()};
}

void set_bytecode_offset(std::span<uint8_t> options, uint64_t offset) {
  const flexbuffers::Map map = flexbuffers::GetRoot(options.data(), options.size()).AsMap();
  // LiteRT stores it in 64 bits.
  if (!map["bytecode_offset"].MutateUInt(offset))
    fail("a DISPATCH_OP's bytecode_offset is stored in too few bits for its new value {}", offset);
}

}  // namespace shaper
