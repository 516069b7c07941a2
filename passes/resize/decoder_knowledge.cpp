// `decode` is a prefill of one token. A number that both have is no function of the prefill length,
// however well it matches: an embedding's scale of 8 beside 8 tokens, or 16 experts beside 16.

#include "passes/resize/decoder_knowledge.h"

#include "ir/call_graph.h"
#include "ir/lookup.h"
#include "passes/analysis/position_tables.h"

namespace shaper::resize {
namespace {

/// A constant operand of one element. A real number means the same wherever it stands; an integer
/// only at the same kind of operator.
struct SoleNumber {
  double value = 0;
  std::optional<OpCode> integer_of;

  friend auto operator<=>(const SoleNumber&, const SoleNumber&) = default;
};

std::vector<SoleNumber> sole_numbers(Operator op) {
  std::vector<SoleNumber> numbers;
  if (op.is(OpCode::SOFTMAX)) numbers.push_back({op.options<schema::SoftmaxOptions>().beta(), {}});
  for (const Tensor operand : op.operands()) {
    if (element_count(operand.shape()) != 1) continue;
    if (const auto real = operand.single_float()) {
      numbers.push_back({*real, {}});
    } else if (const auto integers = operand.numbers()) {
      numbers.push_back({static_cast<double>(integers->front()), op.code()});
    }
  }
  std::erase_if(numbers, [](const SoleNumber& each) { return std::isnan(each.value); });
  return numbers;
}

class Witness {
 public:
  Witness(const Module& module, const lm::LanguageModel& model,
          const std::map<std::string, GivenSize>& prefill_lengths)
      : cache_length_(static_cast<double>(model.cache_length())), rings_(model.rings()) {
    for (const GraphId graph : graphs_run_by(module, find_signature(module, "decode"))) {
      for (const NodeId node : module[graph].schedule())
        std::ranges::copy(sole_numbers({module, {graph, node}}),
                          std::inserter(in_decode_, in_decode_.end()));
    }
    for (const lm::Step* prefill : model.prefills()) {
      const auto now = prefill_lengths.find(prefill->key);
      if (now == prefill_lengths.end() || !now->second.number) continue;
      for (const GraphId graph : graphs_run_by(module, find_signature(module, prefill->key)))
        lengths_[graph] = {prefill->length(), *now->second.number};
    }
    const ValueRef positions = model.decode()->input(lm::Feed::positions)->value;
    knows_tables_ = !lm::find_position_tables(module, positions).empty();
  }

  const Reading* operator()(const Doubt& doubt, std::span<const Reading> readings) const {
    const auto with = [&](std::string Reading::* field, std::string_view text) -> const Reading* {
      const auto found = std::ranges::find(readings, text, field);
      return found == readings.end() || !found->fits ? nullptr : &*found;
    };
    if (doubt.topic == "positions") return with(&Reading::name, "cut");
    // The caller has held the context against those tables.
    if (doubt.topic == "reach" && knows_tables_) return with(&Reading::name, "keep");
    if (doubt.topic != "number" && doubt.topic != "bound" && doubt.topic != "window")
      return nullptr;
    const std::vector<SoleNumber> numbers = sole_numbers(doubt.op);
    const auto stays = [&](const SoleNumber& each) {
      if (each.integer_of && rings_.contains(static_cast<int64_t>(each.value))) return true;
      const bool may_bound_cache = each.integer_of && std::abs(each.value - cache_length_) <= 1;
      return in_decode_.contains(each) && (!may_bound_cache || doubt.topic == "window");
    };
    if (!numbers.empty() && std::ranges::all_of(numbers, stays))
      return with(&Reading::name, "keep");
    const auto length = lengths_.find(doubt.op.ref().graph);
    if (length == lengths_.end() || numbers.size() != 1) return nullptr;
    const auto [old, now] = length->second;
    // A limit that is the prefill length here, and that `decode` lacks.
    const bool counts_tokens = numbers[0].integer_of == OpCode::MINIMUM &&
                               numbers[0].value == static_cast<double>(old) &&
                               numbers[0].value != cache_length_;
    return counts_tokens ? with(&Reading::outcome, std::to_string(now)) : nullptr;
  }

 private:
  double cache_length_;
  std::set<int64_t> rings_;
  std::set<SoleNumber> in_decode_;
  std::map<GraphId, std::pair<int64_t, int64_t>>
      lengths_;  ///< Old and new, of each prefill's graphs.
  bool knows_tables_ = false;
};

}  // namespace

Knowledge decoder_knowledge(const Module& module, const lm::LanguageModel& model,
                            const std::map<std::string, GivenSize>& prefill_lengths) {
  return {.settle = Witness(module, model, prefill_lengths), .fixed_sizes = model.rings()};
}

}  // namespace shaper::resize
