#include "ir/support/derived_data.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "ir/support/parallel.h"
#include "ir/support/source.h"

namespace shaper {
namespace {

constexpr size_t least_deferred_bytes = size_t{1} << 16U;
/// Each read runs the whole chain, so a long one would take quadratic time.
constexpr int most_chained_derivations = 6;
/// Each may be a mapping of its own, and a process has a limited number of those.
constexpr size_t most_deferred_arrays = size_t{1} << 14U;
/// What is converted in one go: its input and output fit a processor's cache.
constexpr size_t bytes_per_step = size_t{1} << 17U;

/// A conversion starts at a multiple of this, which is a whole byte of any packed type.
size_t element_group(const Derivation& derivation) {
  return derivation.input_bits % 8 == 0 ? 1 : 8;
}

size_t derived_size(const Derivation& derivation) {
  return derivation.count * derivation.output_width;
}

}  // namespace

void DerivedData::Unmap::operator()(uint8_t* start) const { munmap(start, size); }

const DerivedData::Array* DerivedData::find(Bytes part) const {
  const auto after = arrays_.upper_bound(part.data());
  if (part.empty() || after == arrays_.begin()) return nullptr;
  const auto& [start, array] = *std::prev(after);
  const bool is_inside = std::less<>()(part.data(), start + derived_size(array.derivation));
  return is_inside && !array.is_stored ? &array : nullptr;
}

int DerivedData::depth_of(Bytes part) const {
  const Array* array = find(part);
  return array == nullptr ? 0 : array->depth;
}

bool DerivedData::is_worth_deferring(const Derivation& derivation) const {
  return derived_size(derivation) >= least_deferred_bytes &&
         depth_of(derivation.input) < most_chained_derivations &&
         arrays_.size() < most_deferred_arrays;
}

Bytes DerivedData::add(Derivation derivation) {
  const size_t size = derived_size(derivation);
  void* mapping = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  auto* start = static_cast<uint8_t*>(mapping);
  const int depth = depth_of(derivation.input) + 1;
  arrays_.emplace(
      start, Array{.start = {start, {size}}, .derivation = std::move(derivation), .depth = depth});
  return {start, size};
}

void DerivedData::compute(const Derivation& derivation, std::span<uint8_t> to) const {
  compute(derivation, 0, to);
}

void DerivedData::compute(const Derivation& derivation, size_t first, std::span<uint8_t> to) const {
  const size_t width = derivation.output_width;
  const size_t bits = derivation.input_bits;
  const size_t total = to.size() / width;
  const size_t widest = std::max(width, bits / 8);
  const size_t per_step =
      round_up(std::max<size_t>(bytes_per_step / widest, 1), element_group(derivation));
  in_parallel((total + per_step - 1) / per_step, total * widest, [&](size_t step) {
    const size_t done = step * per_step;
    const size_t count = std::min(per_step, total - done);
    const Bytes from = derivation.input.subspan((first + done) * bits / 8, (count * bits + 7) / 8);
    std::vector<uint8_t> scratch;
    derivation.convert(source_.peek(from, scratch), first + done,
                       to.subspan(done * width, count * width));
  });
}

Bytes DerivedData::read(Bytes part, std::vector<uint8_t>& scratch) const {
  const Array& array = *find(part);
  const size_t width = array.derivation.output_width;
  const auto offset = static_cast<size_t>(part.data() - array.start.get());
  const size_t group = element_group(array.derivation);
  const size_t first = offset / width / group * group;
  const size_t skipped = offset - first * width;
  scratch.resize(round_up(skipped + part.size(), width));
  compute(array.derivation, first, scratch);
  return Bytes(scratch).subspan(skipped, part.size());
}

void DerivedData::store(Bytes part) {
  Array& array = arrays_.at(find(part)->start.get());
  const std::span all(array.start.get(), derived_size(array.derivation));
  if (mprotect(all.data(), all.size(), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  compute(array.derivation, all);
  array.is_stored = true;
}

}  // namespace shaper
