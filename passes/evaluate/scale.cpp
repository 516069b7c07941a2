#include <algorithm>

#include "passes/evaluate/blocks.h"
#include "passes/evaluate/kernels.h"

namespace shaper::kernels {
namespace {

void scale_piece(const std::vector<float>& factors, size_t run, Bytes from, size_t first,
                 std::span<uint8_t> to) {
  const size_t total = to.size() / sizeof(float);
  for (size_t done = 0; done < total;) {
    const size_t index = first + done;
    const size_t channel = index / run % factors.size();
    const size_t count =
        std::min(total - done, run == 1 ? factors.size() - channel : run - index % run);
    const uint8_t* in = &from[done * sizeof(float)];
    uint8_t* out = &to[done * sizeof(float)];
    const float* own = &factors[channel];
    if (run == 1) {
      convert_to_floats<float>(in, out, count, [own](float x, size_t i) { return x * own[i]; });
    } else {
      convert_to_floats<float>(in, out, count,
                               [factor = *own](float x, size_t) { return x * factor; });
    }
    done += count;
  }
}

bool is_finite_piece(Bytes floats) {
  // Only an exponent of all ones carries into the sign bit.
  const auto carry = [](uint32_t bits) { return (bits & 0x7F800000U) + 0x00800000U; };
  constexpr size_t block_size = block_length * sizeof(float);
  uint32_t seen = 0;
  size_t at = 0;
  for (; at + block_size <= floats.size(); at += block_size) {
    for (size_t i = 0; i < block_length; ++i)
      seen |= carry(load<uint32_t>(floats.data() + at + i * sizeof(float)));
  }
  for (; at < floats.size(); at += sizeof(float)) seen |= carry(load<uint32_t>(&floats[at]));
  return seen >> 31U == 0;
}

}  // namespace

std::optional<Bytes> scaled(Module& module, Tensor constant, std::vector<float> factors,
                            size_t run) {
  const auto count = static_cast<size_t>(element_count(constant.shape()).offset());
  if (factors.size() == 1) run = count;
  const Bytes floats =
      module.derive({.input = constant.buffer(),
                     .count = count,
                     .input_bits = 8 * sizeof(float),
                     .output_width = sizeof(float),
                     .convert = [factors = std::move(factors), run](Bytes from, size_t first,
                                                                    std::span<uint8_t> to) {
                       scale_piece(factors, run, from, first, to);
                     }});
  if (!module.source->read_in_pieces(floats, is_finite_piece)) return std::nullopt;
  return floats;
}

}  // namespace shaper::kernels
