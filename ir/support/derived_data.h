#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper {

class Source;

/// How an array is computed from another, element by element. An element may be a whole row.
struct Derivation {
  Bytes input;  ///< In the module's source or storage, or derived itself.
  size_t count = 0;
  size_t input_bits = 0;    ///< Of one element.
  size_t output_width = 0;  ///< Bytes of one element.
  /// Fills `to` with the elements from `first` on, which is also where `from` begins. It may run
  /// many times, on several threads at once, and for as long as the module lives.
  std::function<void(Bytes from, size_t first, std::span<uint8_t> to)> convert;
};

/// New weights that take no memory, because they are computed whenever they are read.
///
/// Each array has addresses of its own, so that it is passed around, cut and compared as any other
/// `Bytes`. They cannot be read until `Source::will_read` has stored the array, so a reader that
/// forgets to ask crashes, and never sees wrong data.
class DerivedData {
 public:
  explicit DerivedData(const Source& source) : source_(source) {}

  /// Whether to `add` it. Small arrays, and the end of a long chain, are better computed at once.
  [[nodiscard]] bool is_worth_deferring(const Derivation& derivation) const;
  Bytes add(Derivation derivation);
  /// Computes all of it into `to`.
  void compute(const Derivation& derivation, std::span<uint8_t> to) const;

  /// Whether `part` lies in an array that is not stored.
  [[nodiscard]] bool has(Bytes part) const { return !arrays_.empty() && find(part) != nullptr; }
  /// Computes such a part into `scratch`, and returns where it is there.
  Bytes read(Bytes part, std::vector<uint8_t>& scratch) const;
  /// Makes the whole array of such a part readable from now on.
  void store(Bytes part);

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* start) const;
  };
  struct Array {
    std::unique_ptr<uint8_t, Unmap> start;
    Derivation derivation;
    int depth = 0;  ///< How many conversions a read may run.
    bool is_stored = false;
  };

  [[nodiscard]] const Array* find(Bytes part) const;
  [[nodiscard]] int depth_of(Bytes part) const;
  void compute(const Derivation& derivation, size_t first, std::span<uint8_t> to) const;

  const Source& source_;
  std::map<const uint8_t*, Array> arrays_;
};

}  // namespace shaper
