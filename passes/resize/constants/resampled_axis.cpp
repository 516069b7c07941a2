// New indices and weights for a resampling that is written as gathers.

#include "ir/support/zip.h"
#include "passes/resize/constants/index_tables.h"
#include "passes/resize/solver/resample_relation.h"

namespace shaper::resize {
namespace {

using tables::Expression;

class ResampledAxis : public ResampleRelation {
 public:
  ResampledAxis(const Address& address, SizeId to, tables::GatheredResampling found,
                const SizeOf& size_of)
      : ResampleRelation(
            address.op, {.kind = axes::Link::Kind::index}, address.axis, to,
            found.methods[0].sampling->alignment == tables::Sampling::Alignment::corners),
        found_(std::move(found)) {
    for (const auto& table : found_.tables) tables_.emplace_back(table.traced, size_of);
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Length& input = system.solution(from());
    const Length& result = system.solution(to());
    if (!input.changes && !result.changes) return;
    const auto [method, step] = choose_method(system, input, result);
    for (size_t i = 0; i < tables_.size(); ++i) {
      if (!method->taps[i]) continue;
      const auto& [traced, holds_weights] = found_.tables[i];
      const tables::Tap tap = taps_of(*method->sampling, traced.axes[0].first,
                                      Expression::of(input.now), step)[*method->taps[i]];
      tables_[i].plan(system, plan, method->sampling->name, holds_weights ? tap.weight : tap.index);
    }
  }

 private:
  using Way = std::pair<const tables::GatheredResampling::Method*, Expression>;

  /// With a scale factor, PyTorch steps by that, and not by the ratio of the rounded sizes.
  Way choose_method(SizeSystem& system, const Length& input, const Length& result) const {
    const bool keeps_ratio = input.now * result.old == result.now * input.old;
    const bool may_keep_factor =
        !keeps_ratio &&
        (result.now == floor_div(input.now * result.old, input.old) ||
         result.now == ceil_div(input.now * result.old, input.old)) &&
        (proven(divides(input.old, 2 * result.old)) || proven(divides(result.old, input.old)));
    std::vector<Way> ways;
    std::vector<Reading> readings;
    for (const auto& method : found_.methods) {
      const tables::Sampling& sampling = *method.sampling;
      const bool aligns = sampling.alignment == tables::Sampling::Alignment::corners;
      for (const bool by_factor : {false, true}) {
        if (by_factor ? aligns || !may_keep_factor : method.keeps_step && !keeps_ratio) continue;
        const Dim Length::* size = by_factor ? &Length::old : &Length::now;
        const Expression step =
            sampling_step(sampling, Expression::of(input.*size), Expression::of(result.*size));
        ways.emplace_back(&method, step);
        Reading& reading = readings.emplace_back(
            Reading{.name = fmt::format("{}{}", sampling.name, by_factor ? "_factor" : ""),
                    .meaning = fmt::format("{}, {}", sampling.meaning,
                                           by_factor ? "by a scale factor" : "to a size")});
        if (!keeps_ratio || aligns)
          reading.outcome = outcome_of(ways.back(), input, result, reading);
      }
    }
    if (ways.empty()) {
      refuse(op, "its weights hold only for resampling {} elements to {}, or in that ratio",
             to_string(input.old), to_string(result.old));
    }
    const Doubt doubt{
        .topic = "sampling",
        .op = op,
        .text = fmt::format("its indices {} resample {} elements to {}, and now {} to {}",
                            describe_with_shape(op, tables_[0].reader.operand(tables_[0].slot)),
                            to_string(input.old), to_string(result.old), to_string(input.now),
                            to_string(result.now)),
        .is_guess = ways[0].first->keeps_step && !keeps_ratio,
        .names_sizes = true};
    return ways[system.questions().ask(doubt, readings)];
  }

  static std::string outcome_of(const Way& way, const Length& input, const Length& result,
                                const Reading& reading) {
    constexpr int64_t most_compared = int64_t{1} << 20;
    if (!input.now.is_number() || result.now.number().value_or(max_size) > most_compared)
      return reading.name;
    uint32_t checksum = 0;
    for (const auto& tap :
         taps_of(*way.first->sampling, 0, Expression::of(input.now), way.second)) {
      const auto terms =
          (tap.index + tap.weight).evaluate({static_cast<size_t>(result.now.offset())});
      checksum = checksum_of(bytes_of(terms), checksum);
    }
    return std::to_string(checksum);
  }

  tables::GatheredResampling found_;
  std::vector<SizedTable> tables_;
};

}  // namespace

void relate_resampled_axis(SizeSystem& system, const Address& address, SizeId to,
                           tables::GatheredResampling found, const SizeOf& size_of) {
  system.relate<ResampledAxis>(address, to, std::move(found), size_of);
}

}  // namespace shaper::resize
