#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace shaper {

/// For a large array that is about to be filled. On a large graph, page faults and TLB misses
/// otherwise take a third of the time.
inline void prefer_huge_pages(void* start, size_t size) {
  constexpr size_t huge_page = size_t{1} << 21U;
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
}

}  // namespace shaper
