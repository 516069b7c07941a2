#include "passes/resize/constants/attributes.h"

#include "ir/wire/flex_map.h"

namespace shaper::resize {
namespace {

using AttributeNumbers = std::vector<int64_t>;

/// A list that the converter held as a tensor is a map, under a name with this prefix.
constexpr std::string_view tensor_prefix = "_TENSOR_V1_";

/// Attributes that give the sizes of neighbouring axes.
constexpr std::array<std::string_view, 6> size_attributes{
    "cache_size", "kv_cache_max", "size", "output", "output_size", "output_shape"};
/// Parts of the names of those that are known to be about something else.
constexpr std::array<std::string_view, 12> other_attributes{
    "head", "axis",   "axes", "dim",      "group",     "idx",
    "type", "stride", "pad",  "dilation", "timescale", "conv_"};

/// Empty unless it is an integer, or a short list of them.
AttributeNumbers numbers_in(flexbuffers::Reference value) {
  if (value.IsIntOrUint()) return {value.AsInt64()};
  AttributeNumbers numbers;
  visit_vector(value.IsMap() ? value.AsMap()[FlexMap::tensor_data] : value, [&](const auto& list) {
    for (size_t i = 0; i < list.size() && list.size() <= max_rank; ++i) {
      if (!list[i].IsIntOrUint()) return numbers.clear();
      numbers.push_back(list[i].AsInt64());
    }
  });
  return numbers;
}

class AttributePlanner {
 public:
  AttributePlanner(GraphSizes& sizes, Plan& plan, Operator op)
      : plan_(plan), questions_(sizes.system().questions()), op_(op) {
    for (size_t index = 0; index < op.node().results.size(); ++index)
      results_.push_back(sizes.lengths(op.result(index)));
    for (size_t slot = 0; slot < op.node().operands.size(); ++slot)
      operands_.push_back(sizes.operand_lengths(op, slot));
  }

  /// The same numbers if it stays.
  AttributeNumbers new_numbers(std::string_view name, const AttributeNumbers& old) {
    const Dims now = new_sizes(name, to_dims(old));
    const auto numbers = to_numbers(now);
    if (!numbers) refuse(op_, "its attribute {} cannot be {}", name, to_string(now));
    const auto text = [](const Dims& dims) {
      return dims.size() == 1 ? to_string(dims[0]) : to_string(dims);
    };
    if (*numbers != old) plan_.note(op_, std::string(name), text(to_dims(old)), text(now));
    return *numbers;
  }

 private:
  Dims new_sizes(std::string_view name, const Dims& old) {
    if (name == "kv_cache_batch_size") return {merged_batch(old[0])};
    if (std::ranges::count(size_attributes, name) > 0) {
      const auto now = changed_run(name, results_, old);
      return now ? *now : changed_run(name, operands_, old).value_or(old);
    }
    const auto is_part = [&](std::string_view part) {
      return name.find(part) != std::string_view::npos;
    };
    if (std::ranges::any_of(other_attributes, is_part)) return old;
    auto now = changed_run(name, operands_, old, false);
    if (!now) now = changed_run(name, results_, old, false);
    if (!now) return old;
    const std::array readings{Reading{"keep", "it stays " + to_string(old), "keep"},
                              Reading{"follow", "it becomes " + to_string(now), "follow"}};
    const Doubt doubt{
        .topic = "attribute",
        .op = op_,
        .pattern = std::string(name),
        .text = fmt::format("its attribute {} equals a size that changes", quote(name))};
    return questions_.ask(doubt, readings) == 0 ? old : *now;
  }

  /// The batch times the heads, which are the first two axes of a cache.
  [[nodiscard]] Dim merged_batch(Dim old) const {
    for (const LengthList& axes : results_) {
      if (axes.size() > 2 && axes[0]->old * axes[1]->old == old) return axes[0]->now * axes[1]->now;
    }
    return old;
  }

  /// The new sizes of neighbouring axes that had these, and of which one changes.
  [[nodiscard]] std::optional<Dims> changed_run(std::string_view name,
                                                const std::vector<LengthList>& tensors,
                                                const Dims& old, bool must_agree = true) const {
    std::optional<Dims> found;
    for (const LengthList& axes : tensors) {
      for (size_t end = axes.size(); end >= old.size(); --end) {
        const std::span run = std::span(axes).subspan(end - old.size(), old.size());
        if (!std::ranges::equal(run, old, {}, &Length::old)) continue;
        const Dims now = dims_now(run);
        if (now == old) continue;
        if (must_agree && found && *found != now) {
          refuse(op_, "its attribute {} could become {} or {}", name, to_string(found),
                 to_string(now));
        }
        found = now;
      }
    }
    return found;
  }

  Plan& plan_;
  Questions& questions_;
  Operator op_;
  std::vector<LengthList> results_;
  std::vector<LengthList> operands_;
};

}  // namespace

void plan_attributes(GraphSizes& sizes, Plan& plan, Operator composite) {
  const TableType& type = *info(composite.code()).options;
  const Field& field = *type.find("composite_attributes");
  const Bytes stored = composite.node().options.bytes(field);
  if (stored.empty()) return;
  const std::optional<FlexMap> map = FlexMap::read(stored);
  if (!map)
    return sizes.system().questions().confirm(
        {.topic = "attribute", .op = composite, .text = "its attributes cannot be read"}, "keep",
        "they hold no size that changes");

  AttributePlanner planner(sizes, plan, composite);
  FlexMap::Changes changes;
  for (const auto& [key, value] : map->entries()) {
    const AttributeNumbers old = numbers_in(value);
    if (old.empty()) continue;
    const AttributeNumbers now = planner.new_numbers(
        key.substr(key.starts_with(tensor_prefix) ? tensor_prefix.size() : 0), old);
    if (now == old) continue;
    const std::vector<FlexMap::Scalar> list(now.begin(), now.end());
    changes.emplace(key, value.IsIntOrUint() ? FlexMap::Value(list[0]) : list);
  }
  if (changes.empty()) return;
  plan.revise(composite).make_options = [&type, &field, composite,
                                         written = map->with(changes)](Patch& patch) {
    return patch.module().storage.edited(type, composite.node().options, [&](TableWriter& writer) {
      writer.bytes(field.slot, written);
    });
  };
}

}  // namespace shaper::resize
