#include "passes/resize/constants/scalars.h"

#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/analysis/movement.h"
#include "passes/analysis/uniform_constant.h"

namespace shaper::resize {
namespace {

using enum OpCode;

/// How many views may lie between a sum and its factor.
constexpr int most_views = 8;

struct Ratio {
  Dim above;
  Dim below;

  [[nodiscard]] bool is_number() const { return above.is_number() && below.is_number(); }
  [[nodiscard]] double value() const {
    return static_cast<double>(above.offset()) / static_cast<double>(below.offset());
  }
  [[nodiscard]] std::string text() const {
    const auto term = [](Dim dim) {
      return dim.is_number() ? to_string(dim) : "(" + to_string(dim) + ")";
    };
    return below == 1 ? to_string(above) : term(above) + "/" + term(below);
  }
};

/// What the result of a reduction over `count` elements may be scaled by.
std::vector<Ratio> usual_factors(bool is_mean, Dim count, bool divides) {
  std::vector<Ratio> ratios = is_mean ? std::vector<Ratio>{{count, count - 1}}
                                      : std::vector<Ratio>{{1, count}, {1, count - 1}};
  if (divides) {
    for (Ratio& ratio : ratios) std::swap(ratio.above, ratio.below);
  }
  return ratios;
}

bool passes_values_on(Operator op) {
  return is_reshape_or_transpose(op) || op.is(QUANTIZE) || op.is(DEQUANTIZE) || op.is(CAST);
}

/// The same integers, which stand for `factor` times as much.
Tensor rescaled(Patch& patch, Tensor constant, double factor) {
  Storage& storage = patch.module().storage;
  const Value& like = constant.value();
  const std::vector<float> scales{static_cast<float>(Quantization(like).scales()[0] * factor)};
  const Record parameters =
      storage.edited(*like.quantization().type(), like.quantization(), [&](TableWriter& writer) {
        writer.bytes(writer.type().find("scale")->slot, bytes_of(scales));
      });
  const Record extras = storage.edited(*like.extras.type(), like.extras, [&](TableWriter& writer) {
    writer.child(writer.type().find("quantization")->slot, parameters);
  });
  const Dims ones(constant.shape()->size(), 1);
  return patch.constant({constant.type(), extras}, ones,
                        constant.data().first(byte_width(constant.type())));
}

Tensor real_ratio(Patch& patch, const Dims& dims, const Ratio& ratio) {
  const auto real = [&](Dim value) {
    if (value.is_number())
      return patch.floats(dims, std::array{static_cast<float>(value.offset())});
    return patch.cast(patch.integers(dims, {value}), TensorType::FLOAT32);
  };
  if (ratio.is_number()) return patch.floats(dims, std::array{static_cast<float>(ratio.value())});
  return ratio.below == 1 ? real(ratio.above)
                          : patch.op(DIV, {real(ratio.above), real(ratio.below)});
}

class CountFactors {
 public:
  CountFactors(GraphSizes& sizes, Plan& plan, std::set<NodeRef>& followed, Operator reduction)
      : sizes_(sizes), plan_(plan), followed_(followed), reduction_(reduction) {}

  void run() {
    const Count count = count_of(reduction_);
    if (count.old == count.now || !count.old.is_number()) return;
    if (reduction_.is(SUM) && reduction_.result().is_quantized() &&
        !proven(at_most(count.now, count.old))) {
      plan_.warn(reduction_, fmt::format("it now adds {} elements, and the range of its quantised "
                                         "result was calibrated for {}",
                                         to_string(count.now), to_string(count.old)));
    }
    count_earlier();
    look_after(reduction_.result(), count, most_views);
    if (!has_followed_ && reduction_.is(SUM)) look_before(count);
  }

 private:
  struct Count {
    Dim old = 1;
    Dim now = 1;
  };

  Count count_of(Operator op) {
    const axes::AxisMap map = axes::axis_map(op);
    const LengthList axes = sizes_.operand_lengths(op, 0);
    Count count;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (map[map.operands[0][axis][0]].kind == axes::Factor::Kind::reduced)
        count = {.old = count.old * axes[axis]->old, .now = count.now * axes[axis]->now};
    }
    return count;
  }

  void count_earlier() {
    Operator maker = reduction_.operand(0).producer();
    for (int reach = most_views; reach > 0; --reach, maker = maker.operand(0).producer()) {
      if (passes_values_on(maker)) continue;
      if (!maker.is(reduction_.code())) return;
      const Count more = count_of(maker);
      earlier_ = {.old = earlier_.old * more.old, .now = earlier_.now * more.now};
    }
  }

  void look_after(Tensor tensor, Count count, int reach) {
    if (reach == 0) return;
    for (const Use& use : tensor.value().uses) {
      const Operator reader(sizes_.module(), {tensor.ref().graph, use.node});
      if (use.slot == 0 && passes_values_on(reader)) {
        look_after(reader.result(), count, reach - 1);
      } else if (use.slot == 0 && reader.is(reduction_.code())) {
        const Count more = count_of(reader);
        look_after(reader.result(), {.old = count.old * more.old, .now = count.now * more.now},
                   reach - 1);
      } else if (reader.is(MUL) || (use.slot == 0 && (reader.is(DIV) || reader.is(FLOOR_DIV)))) {
        const size_t slot = 1 - use.slot;
        const Count whole{.old = count.old * earlier_.old, .now = count.now * earlier_.now};
        if (follow(reader, slot, count) || follow(reader, slot, whole) || !reduction_.is(SUM))
          continue;
        if (const auto scalar = read_scalar(reader.operand(slot));
            scalar && !is_plain_factor(reader, count, *scalar)) {
          plan_.warn(
              reader,
              fmt::format(
                  "it scales a sum of {} elements, now {}, and its {:g} is assumed not to change",
                  to_string(count.old), to_string(count.now), scalar->value));
        }
      }
    }
  }

  /// Whether the factor is too plain to hide the count: a sign, or the count as a multiplier.
  static bool is_plain_factor(Operator scaling, Count count, Scalar scalar) {
    return std::abs(scalar.value) == 1 ||
           (scaling.is(MUL) && scalar.value == static_cast<double>(count.old.offset()));
  }

  void look_before(Count count) {
    Tensor tensor = reduction_.operand(0);
    for (int reach = most_views; reach > 0 && tensor.has_one_reader(); --reach) {
      const Operator maker = tensor.producer();
      if (maker.is(MUL) || maker.is(DIV)) {
        if (!follow(maker, 1, count) && maker.is(MUL)) follow(maker, 0, count);
        return;
      }
      if (maker.is(SUM)) {
        const Count more = count_of(maker);
        count = {.old = count.old * more.old, .now = count.now * more.now};
      } else if (!passes_values_on(maker)) {
        return;
      }
      tensor = maker.operand(0);
    }
  }

  /// False if the operand does not state the count.
  bool follow(Operator op, size_t slot, Count count) {
    if (followed_.contains(op.ref())) return has_followed_ = true;
    const auto scalar = read_scalar(op.operand(slot));
    if (!scalar || !count.old.is_number()) return false;
    const std::vector<Ratio> old = usual_factors(reduction_.is(MEAN), count.old, !op.is(MUL));
    const std::vector<Ratio> now = usual_factors(reduction_.is(MEAN), count.now, !op.is(MUL));
    // Where the encoding cannot tell 1/n from 1/(n-1), the first is likelier.
    for (size_t i = 0; i < old.size(); ++i) {
      const bool is_idle = scalar->value == 1 && count.old != 1;
      if (old[i].below == 0 || is_idle ||
          std::abs(old[i].value() - scalar->value) > scalar->tolerance)
        continue;
      replace(op, slot, old[i], now[i]);
      return has_followed_ = true;
    }
    return false;
  }

  void replace(Operator op, size_t slot, const Ratio& old, const Ratio& now) {
    const Tensor factor = op.operand(slot);
    if (now.above == 0 || now.below == 0)
      refuse(op, "its factor {} would become {}", old.text(), now.text());
    const bool is_integer = !factor.is_quantized() && integer_range(factor.type());
    const bool can_rescale = now.is_number() && byte_width(factor.type()) > 0 &&
                             Quantization(factor.value()).is_per_tensor();
    if (!same_shape(op.result(), op.operand(1 - slot)) && element_count(factor.shape()) != 1)
      refuse(op, "its factor {} must become {}, and it also broadcasts", old.text(), now.text());
    if (!factor.is_float() && !(is_integer && now.below == 1) && !can_rescale)
      refuse(op, "its factor {} must become {}, which its type cannot hold", old.text(),
             now.text());
    followed_.insert(op.ref());
    plan_.note(op, "factor", old.text(), now.text());
    plan_.revise(op).operands[slot] = [=](Patch& patch) {
      const Dims ones(factor.shape()->size(), 1);
      if (factor.is_float()) return real_ratio(patch, ones, now);
      return is_integer ? patch.integers(ones, {now.above}, factor.type())
                        : rescaled(patch, factor, now.value() / old.value());
    };
  }

  GraphSizes& sizes_;
  Plan& plan_;
  std::set<NodeRef>& followed_;
  Operator reduction_;
  Count earlier_;  ///< Of the like reductions just before it, as when rows are summed first.
  bool has_followed_ = false;
};

}  // namespace

void plan_count_factors(GraphSizes& sizes, Plan& plan) {
  std::set<NodeRef> followed;
  sizes.for_each_affected([&](Operator op) {
    if (op.is(SUM) || op.is(MEAN)) CountFactors(sizes, plan, followed, op).run();
  });
}

}  // namespace shaper::resize
