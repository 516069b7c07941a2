#include "ir/support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "ir/support/platform.h"

namespace shaper {
namespace {

/// Starting a thread takes as long as reading a few hundred kilobytes.
constexpr size_t least_bytes_per_thread = size_t{1} << 19U;
/// More would only wait for memory, and each keeps pages of the file mapped.
constexpr size_t most_threads = 8;

}  // namespace

// No pool outlives the call, so a process may fork at any other time.
void in_parallel(size_t count, size_t bytes, absl::FunctionRef<void(size_t part)> work) {
  std::atomic<size_t> next = 0;
  const auto take_parts = [&] {
    for (size_t part = next++; part < count; part = next++) work(part);
  };
  size_t threads = std::min({count, bytes / least_bytes_per_thread, most_threads});
  if (threads > 1) threads = std::min(threads, usable_cores());
  std::vector<std::future<void>> others;
  // Where no thread can be started, the work is deferred, and nothing of it is left by then.
  while (others.size() + 1 < threads) others.push_back(std::async(take_parts));
  take_parts();
  for (std::future<void>& other : others) other.get();
}

}  // namespace shaper
