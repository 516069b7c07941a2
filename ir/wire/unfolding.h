#pragma once

// Many offsets of a flatbuffer may point at one object, so a small file can stand for a huge model.
// Its *unfolded size* counts each object once for each way to reach it. The verifier bounds that,
// and an exporter that shares objects must stay within the bound.

#include <cstdint>

namespace shaper {

/// How many times its own size a file may unfold to.
inline constexpr uint64_t max_sharing = 16;
/// What a file of any size may unfold to.
inline constexpr uint64_t free_unfolded_size = uint64_t{1} << 20U;
/// What a table counts beside its vtable: about its cost once imported, divided by `max_sharing`.
inline constexpr uint64_t unfolded_table_size = 32;

}  // namespace shaper
