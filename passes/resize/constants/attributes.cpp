#include "passes/resize/constants/attributes.h"

#include <flatbuffers/flexbuffers.h>

namespace shaper::resize {
namespace {

using AttributeNumbers = std::vector<int64_t>;
using NewAttributes = std::map<std::string, AttributeNumbers, std::less<>>;

constexpr size_t largest_attributes = size_t{1} << 16;
/// A list that the converter held as a tensor is a map, under a name with this prefix.
constexpr std::string_view tensor_prefix = "_TENSOR_V1_";
constexpr std::string_view tensor_data = "TENSOR_DATA";

/// Attributes that give the sizes of neighbouring axes.
constexpr std::array<std::string_view, 6> size_attributes{
    "cache_size", "kv_cache_max", "size", "output", "output_size", "output_shape"};
/// Parts of the names of those that are known to be about something else.
constexpr std::array<std::string_view, 12> other_attributes{
    "head", "axis",   "axes", "dim",      "group",     "idx",
    "type", "stride", "pad",  "dilation", "timescale", "conv_"};

/// Calls `visit` with a vector of any kind. False for another value.
template <class Visit>
bool visit_vector(flexbuffers::Reference value, Visit visit) {
  if (value.IsUntypedVector()) visit(value.AsVector());
  if (value.IsTypedVector()) visit(value.AsTypedVector());
  if (value.IsFixedTypedVector()) visit(value.AsFixedTypedVector());
  return value.IsUntypedVector() || value.IsTypedVector() || value.IsFixedTypedVector();
}

/// Empty unless it is an integer, or a short list of them.
AttributeNumbers numbers_in(flexbuffers::Reference value) {
  if (value.IsIntOrUint()) return {value.AsInt64()};
  AttributeNumbers numbers;
  visit_vector(value.IsMap() ? value.AsMap()[tensor_data.data()] : value, [&](const auto& list) {
    for (size_t i = 0; i < list.size() && list.size() <= max_rank; ++i) {
      if (!list[i].IsIntOrUint()) return numbers.clear();
      numbers.push_back(list[i].AsInt64());
    }
  });
  return numbers;
}

/// A FlexBuffer cannot be changed in place, as a larger number may need more bytes.
class AttributeWriter {
 public:
  std::vector<uint8_t> write(flexbuffers::Reference root, const NewAttributes& changes) {
    copy_map(root.AsMap(), changes);
    builder_.Finish();
    return builder_.GetBuffer();
  }

 private:
  void copy_map(const flexbuffers::Map& map, const NewAttributes& changes) {
    builder_.Map([&] {
      for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
        const char* key = map.Keys()[i].AsKey();
        builder_.Key(key);
        const auto found = changes.find(key);
        found == changes.end() ? copy(map.Values()[i]) : replace(map.Values()[i], found->second);
      }
    });
  }

  void replace(flexbuffers::Reference old, const AttributeNumbers& numbers) {
    if (old.IsMap()) return copy_map(old.AsMap(), {{std::string(tensor_data), numbers}});
    if (old.IsIntOrUint()) return builder_.Int(numbers[0]);
    const size_t start = builder_.StartVector();
    for (const int64_t number : numbers) builder_.Int(number);
    builder_.EndVector(start, !old.IsUntypedVector(), old.IsFixedTypedVector());
  }

  void copy(flexbuffers::Reference value) {
    // Values may share their parts, and so unfold to any size.
    if (++copied_ > largest_attributes || builder_.GetSize() > 16 * largest_attributes)
      fail<Refusal>("the attributes of a composite are too large to rewrite");
    if (value.IsMap()) return copy_map(value.AsMap(), {});
    const auto copy_list = [&](const auto& list) {
      const size_t start = builder_.StartVector();
      for (size_t i = 0; i < list.size(); ++i) copy(list[i]);
      builder_.EndVector(start, !value.IsUntypedVector(), value.IsFixedTypedVector());
    };
    if (visit_vector(value, copy_list)) return;
    if (value.IsBool()) return builder_.Bool(value.AsBool());
    if (value.IsInt()) return builder_.Int(value.AsInt64());
    if (value.IsUInt()) return builder_.UInt(value.AsUInt64());
    if (value.IsFloat()) return builder_.Double(value.AsDouble());
    if (value.IsString()) {
      builder_.String(value.AsString().str());
    } else if (value.IsKey()) {
      builder_.Key(value.AsKey());
    } else if (value.IsBlob()) {
      builder_.Blob(value.AsBlob().data(), value.AsBlob().size());
    } else {
      builder_.Null();
    }
  }

  flexbuffers::Builder builder_;
  size_t copied_ = 0;
};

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
        Dims now;
        for (const Length* axis : run) now.push_back(axis->now);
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
  // The copy is aligned, as the verifier demands.
  const std::vector<uint8_t> bytes(
      stored.begin(),
      stored.begin() + static_cast<ptrdiff_t>(std::min(stored.size(), largest_attributes)));
  std::vector<uint8_t> visited;
  if (bytes.size() < stored.size() ||
      !flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited) ||
      !flexbuffers::GetRoot(bytes).IsMap())
    return sizes.system().questions().confirm(
        {.topic = "attribute", .op = composite, .text = "its attributes cannot be read"}, "keep",
        "they hold no size that changes");

  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  AttributePlanner planner(sizes, plan, composite);
  NewAttributes changes;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    const std::string_view key = map.Keys()[i].AsKey();
    const AttributeNumbers old = numbers_in(map.Values()[i]);
    if (old.empty()) continue;
    const AttributeNumbers now = planner.new_numbers(
        key.substr(key.starts_with(tensor_prefix) ? tensor_prefix.size() : 0), old);
    if (now != old) changes.emplace(key, now);
  }
  if (changes.empty()) return;
  plan.revise(composite).make_options = [&type, &field, composite,
                                         written = AttributeWriter().write(
                                             flexbuffers::GetRoot(bytes), changes)](Patch& patch) {
    return patch.module().storage.edited(type, composite.node().options, [&](TableWriter& writer) {
      writer.bytes(field.slot, written);
    });
  };
}

}  // namespace shaper::resize
