#include "passes/memory/custom_needs.h"

#include <algorithm>

#include "passes/infer/custom_options.h"

namespace shaper::memory {
namespace {

/// The header of a ring buffer of the signal library.
constexpr StructSize ring_size{40, 24};
/// That of a real FFT's state, with the factors of its length.
constexpr StructSize fft_state_size{288, 276};

/// Works out the needs of one operator.
class CustomKernel {
 public:
  CustomKernel(Operator op, Flavor flavor) : op_(op), flavor_(flavor), options_(op.node()) {}

  KernelNeeds needs() {
    const std::optional<Row> row = find_row(op_.node().custom_name);
    if (!row) return {.is_known = false};
    initialize(row->data.in(flavor_));
    if (row->add_more != nullptr) (this->*row->add_more)();
    return needs_.is_known ? needs_ : KernelNeeds{.is_known = false};
  }

 private:
  struct Row {
    std::string_view name;
    StructSize data;
    void (CustomKernel::*add_more)() = nullptr;
  };

  static std::optional<Row> find_row(std::string_view name) {
    static constexpr auto rows = std::to_array<Row>({
        {"CIRCULAR_BUFFER", {8}},
        {"SignalDelay", {32, 20}, &CustomKernel::delay},
        {"SignalEnergy", {8}},
        {"SignalFftAutoScale", {0}},
        {"SignalFilterBank", {64, 36}, &CustomKernel::filter_bank},
        {"SignalFilterBankLog", {8}},
        {"SignalFilterBankSpectralSubtraction", {56, 44}, &CustomKernel::spectral_subtraction},
        {"SignalFilterBankSquareRoot", {0}},
        {"SignalFramer", {40, 28}, &CustomKernel::framer},
        {"SignalIrfft", {32, 24}, &CustomKernel::inverse_fft},
        {"SignalOverlapAdd", {32, 24}, &CustomKernel::overlap_add},
        {"SignalPCAN", {4}},
        {"SignalRfft", {48, 32}, &CustomKernel::fft},
        {"SignalStacker", {56, 36}, &CustomKernel::stacker},
        {"SignalWindow", {8}},
        {"TFLite_Detection_PostProcess", {112}, &CustomKernel::detection},
        {"ethos-u", {12}, &CustomKernel::ethos_u},
    });
    const auto* row = std::ranges::find(rows, name, &Row::name);
    return row == rows.end() ? std::nullopt : std::optional(*row);
  }

  uint64_t option(std::string_view name) {
    const int64_t value = options_.integer(name).value_or(-1);
    if (value >= 0 && value <= INT32_MAX) return static_cast<uint64_t>(value);
    needs_.is_known = false;
    return 0;
  }

  void initialize(uint64_t bytes) { needs_.initialized += round_up(bytes, arena_alignment); }

  [[nodiscard]] uint64_t from_last(size_t axis) const {
    const Tensor input = op_.operand(0);
    return std::max<uint64_t>(size_along(input, input.rank() - 1 - axis), 1);
  }

  /// It holds each INT16 sample twice.
  [[nodiscard]] uint64_t ring_bytes(uint64_t samples) const {
    return ring_size.in(flavor_) + 2 * sizeof(int16_t) * samples;
  }

  void keep_ring_per_row(uint64_t samples) {
    const uint64_t count = elements_in(op_.operand(0)) / from_last(0);
    needs_.keep(pointer_size.in(flavor_)*count, 2);
    needs_.keep(ring_bytes(samples), count);
  }

  void delay() { keep_ring_per_row(from_last(0) + option("delay_length")); }

  void framer() {
    keep_ring_per_row(round_up(option("frame_size"), std::max<uint64_t>(option("frame_step"), 1)));
  }

  void stacker() {
    const uint64_t frames = option("stacker_left_context") + option("stacker_right_context") + 1;
    initialize(ring_bytes(option("num_channels") * frames));
  }

  void overlap_add() {
    const uint64_t count = elements_in(op_.operand(0)) / from_last(0) / from_last(1);
    needs_.keep(pointer_size.in(flavor_)*count);
    needs_.keep(byte_width(op_.operand(0).type()) * from_last(0), count);
  }

  void filter_bank() { initialize(sizeof(uint64_t) * (option("num_channels") + 1)); }
  void spectral_subtraction() { initialize(sizeof(uint32_t) * option("num_channels")); }

  /// The complex twiddles of half the length, a buffer of as many, and half as many again.
  void inverse_fft() {
    const uint64_t half = option("fft_length") / 2;
    const uint64_t complex_bytes = 2 * byte_width(op_.operand(0).type());
    initialize(fft_state_size.in(flavor_) + complex_bytes * (half + half * 3 / 2));
  }

  void fft() {
    inverse_fft();
    needs_.scratch = {byte_width(op_.operand(0).type()) * option("fft_length")};
  }

  void detection() {
    const uint64_t boxes = size_along(op_.operand(0), 1);
    const uint64_t detections = option("max_detections");
    const uint64_t list = sizeof(float) * boxes;
    needs_.scratch = {boxes,
                      4 * list,
                      size_along(op_.operand(1), 2) * list,
                      list,
                      list,
                      detections * list,
                      detections * list,
                      list,
                      detections * list,
                      std::max(option("num_classes"), detections) * list,
                      std::min(boxes, detections) * list};
  }

  /// The addresses and sizes of its tensors.
  void ethos_u() {
    const uint64_t tensors = op_.node().operands.size() + op_.node().results.size();
    needs_.scratch = {sizeof(uint64_t) * tensors, pointer_size.in(flavor_)*tensors};
  }

  Operator op_;
  Flavor flavor_;
  CustomOptions options_;
  KernelNeeds needs_;
};

}  // namespace

KernelNeeds custom_needs(Operator op, Flavor flavor) { return CustomKernel(op, flavor).needs(); }

}  // namespace shaper::memory
