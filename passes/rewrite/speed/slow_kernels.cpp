// The search for faster forms of the operators that a target is slow at. No form says when it
// pays: it is built, its own operators get their turn, and the target's speeds decide.

#include <absl/cleanup/cleanup.h>

#include <map>
#include <numeric>

#include "passes/edit/stopwatch.h"
#include "passes/evaluate/known_tensor.h"
#include "passes/lower/lowering.h"
#include "passes/rewrite/speed/faster_forms.h"
#include "passes/rewrite/table.h"
#include "passes/target/speed/estimate.h"
#include "passes/target/speed/speeds.h"

namespace shaper::rewrite {
namespace {

/// What a form may add to the file, as a list of places does.
constexpr size_t most_added_bytes = 8192;

/// Of the constants that these operators read.
size_t stored_bytes(const std::vector<Operator>& operators) {
  std::map<ValueId, size_t> sizes;
  for (const Operator op : operators) {
    for (const Tensor operand : op.operands()) {
      if (const auto known = operand ? KnownTensor::of(operand) : std::nullopt)
        sizes[known->stored().id()] = known->stored().buffer().size();
    }
  }
  const auto each = sizes | std::views::values;
  return std::reduce(each.begin(), each.end());
}

struct FasterForm {
  std::string_view name;
  BuildPatch* build;
  std::vector<OpCode> codes;
};

const ByCode<FasterForm>& faster_forms() {
  using enum OpCode;
  using namespace lower;
  static const ByCode<FasterForm> forms(std::vector<FasterForm>{
#define FORM(function, ...) {#function, function, {__VA_ARGS__}},
#include "passes/rewrite/speed/faster_forms.def"
#undef FORM
  });
  return forms;
}

class FormSearch {
 public:
  explicit FormSearch(const Pass& pass) : pass_(pass), target_(pass.editor.target()) {}

  bool speed_up(Operator op) {
    const auto forms = faster_forms().of(op.code());
    if (op.node().erased || forms.empty() || !lower::has_usable_shapes(pass_.editor, op) ||
        speed::estimate(target_, op) < Stopwatch::least_gain)
      return false;
    const FasterForm* best = &forms.front();
    if (forms.size() > 1) best = fastest_of(forms, op);
    if (best == nullptr) return false;

    const Listener& listener = pass_.editor.listener();
    const bool is_traced = listener.trace && under_way_.empty();
    const std::string subject = is_traced ? describe(op.module(), op.ref()) : "";
    if (under_way_.empty()) kept_.clear();
    const auto gain = gain_by(*best, op, Outcome::kept);
    if (gain && is_traced) {
      listener.trace(
          fmt::format("{} sped up {}, {}", fmt::join(kept_, " and "), subject, to_string(*gain)));
    }
    return gain.has_value();
  }

 private:
  enum class Outcome : uint8_t { dropped, kept };

  const FasterForm* fastest_of(const auto& forms, Operator op) {
    const FasterForm* best = nullptr;
    double most_saved = 0;
    for (const FasterForm& form : forms) {
      const auto gain = gain_by(form, op, Outcome::dropped);
      if (!gain || gain->before - gain->after <= most_saved) continue;
      most_saved = gain->before - gain->after;
      best = &form;
    }
    return best;
  }

  /// Nothing if the form does not apply, gains too little, makes the file larger, or needs a size
  /// at run time, which the delegate would leave with all that depends on it.
  std::optional<Stopwatch::Reading> gain_by(const FasterForm& form, Operator op, Outcome outcome) {
    if (std::ranges::count(under_way_, &form) > 0) return std::nullopt;
    const size_t first_new = pass_.graph().nodes().size();
    const Obstacle slowness{Obstacle::Kind::no_kernel, Severity::slow, &target_.speeds()->delegate};
    Patch patch(pass_.editor, op, slowness);
    if (!try_to_build(form.build, patch, op)) return std::nullopt;

    under_way_.push_back(&form);
    const absl::Cleanup leave = [this] { under_way_.pop_back(); };
    const size_t kept_before = kept_.size();
    if (std::ranges::count(kept_, form.name) == 0) kept_.push_back(form.name);
    const size_t allowed_bytes = stored_bytes({op}) + most_added_bytes;
    Stopwatch stopwatch(patch);
    std::optional<Stopwatch::Reading> gain;
    const auto passes = [&](const Objection& each) {
      return allows(Purpose::optional, target_, each);
    };
    const auto accepts = [&](const Objections& objections) {
      if (!std::ranges::all_of(objections, passes)) return false;
      for (const Operator part : parts_of(op, first_new)) speed_up(part);
      const std::vector<Operator> parts = parts_of(op, first_new);
      if (std::ranges::count(parts, OpCode::SHAPE, &Operator::code) > 0 ||
          stored_bytes(parts) > allowed_bytes)
        return false;
      if (const auto reading = stopwatch.read(); reading.is_gain()) gain = reading;
      return gain && outcome == Outcome::kept;
    };
    if (!pass_.editor.apply_if(patch, accepts)) kept_.resize(kept_before);
    return gain;
  }

  /// The operators of a form that is in the graph.
  [[nodiscard]] std::vector<Operator> parts_of(Operator root, size_t first_new) const {
    std::vector parts{root};
    for (size_t node = first_new; node < pass_.graph().nodes().size(); ++node)
      parts.push_back(pass_.at(NodeId(node)));
    std::erase_if(parts, [](Operator part) { return part.node().erased; });
    return parts;
  }

  const Pass& pass_;
  const Target& target_;
  std::vector<const FasterForm*> under_way_;
  std::vector<std::string_view> kept_;  ///< For the operator that the search began with.
};

}  // namespace

// These forms are fast on one runtime only, so the model must be known to go there.
bool avoid_slow_kernels(const Pass& pass) {
  const Target& target = pass.editor.target();
  if (!target.is_named() || target.speeds() == nullptr) return false;
  FormSearch search(pass);
  bool changed = false;
  for (const NodeId node : std::vector(pass.graph().schedule()))
    changed |= search.speed_up(pass.at(node));
  return changed;
}

}  // namespace shaper::rewrite
