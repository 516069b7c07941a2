#include "passes/infer/rules/kernel_checks.h"

#include <algorithm>

#include "passes/infer/rule.h"

namespace shaper {
namespace {

bool has_resized_operands(const Operation& op) {
  // An edit such as a rebatch stores new sizes, which leaves nothing to compare with.
  const GivenSizes& given = op.rule().given();
  return given.has_stale_shapes() || (given.resized() && !op.operands_are_as_stored());
}

void report_failed_check(Operation& op, const std::string& message) {
  if (has_resized_operands(op)) throw Contradiction(message);
  op.disagreement(message);
}

bool is_ranked_operand(const Operation& op, size_t slot) { return op.has(slot) && op.shape(slot); }

std::string checked_operand_name(const Operation& op, size_t slot) {
  const OperatorInfo& about = info(op.code());
  return about.last_operand_repeats ? fmt::format("operand {}", slot)
                                    : fmt::format("its {}", about.operand_name(slot));
}

}  // namespace

void check_known_size(Operation& op, const Condition& condition, std::string_view why) {
  try {
    Needs().require(condition, why);
  } catch (const Contradiction& contradiction) {
    report_failed_check(op, contradiction.what());
  }
}

void check_size(Operation& op, const Condition& condition, std::string_view why) {
  const Answer answer = decide(condition);
  if (answer == Answer::yes) return;
  if (answer == Answer::no) return check_known_size(op, condition, why);
  if (op.rule().module().format == Format::tflite || has_resized_operands(op))
    op.require(condition, why);
}

void check_shape(Operation& op, size_t slot, const Dims& wanted) {
  if (!is_ranked_operand(op, slot)) return;
  const Dims& dims = *op.shape(slot);
  const auto may_match = [](Dim a, Dim b) { return decide(equal(a, b)) != Answer::no; };
  if (!std::ranges::equal(dims, wanted, may_match)) {
    return report_failed_check(
        op, fmt::format("{} must have the shape {}, not {}", checked_operand_name(op, slot),
                        to_string(wanted), to_string(dims)));
  }
  for (size_t axis = 0; axis < dims.size(); ++axis)
    check_size(op, equal(dims[axis], wanted[axis]), {});
}

void check_element_count(Operation& op, size_t slot, Dim wanted) {
  if (!is_ranked_operand(op, slot)) return;
  const Condition fits = equal(element_count(op.shape(slot)), wanted);
  if (decide(fits) != Answer::no) return check_size(op, fits, {});
  report_failed_check(
      op, fmt::format("{} must have {} element{}, not {}", checked_operand_name(op, slot),
                      to_string(wanted), wanted == 1 ? "" : "s", to_string(fits.left)));
}

void check_not_empty(Operation& op, size_t slot, size_t first_axis) {
  if (!is_ranked_operand(op, slot)) return;
  if (std::ranges::count(*op.shape(slot) | std::views::drop(first_axis), 0) > 0)
    report_failed_check(op, checked_operand_name(op, slot) + " must not be empty");
}

}  // namespace shaper
