#pragma once

// How long a runtime takes for an operator, as data. Most estimates are good to a factor of two,
// which is enough to tell a fast form from a slow one.

#include "passes/target/speed/work.h"
#include "passes/target/table.h"

namespace shaper::speed {

/// The time that the kernels of some operators take.
struct Rate {
  std::vector<OpCode> codes;
  Work (*count)(Operator);
  Work nanoseconds;      ///< For one of each unit.
  when::Test applies{};  ///< Empty for always. The first row that applies counts.
};

struct Timings {
  ByCode<Rate> rates;
  Rate otherwise;
  double nanoseconds_per_call = 0;
};

struct Speeds {
  /// The delegate that the runtime applies by itself, and how fast that is.
  const TargetTable& delegate;
  Timings delegated;
  Timings reference;
  /// On top of any kernel's time.
  double nanoseconds_per_uncached_byte = 0;
  /// Above this, the delegate runs a depthwise convolution as one for each channel.
  int64_t most_depthwise_taps = 0;
};

const Speeds& litert_speeds();

}  // namespace shaper::speed
