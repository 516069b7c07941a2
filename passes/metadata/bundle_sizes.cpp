#include "passes/metadata/bundle_sizes.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace shaper {
namespace {

using protozero::pbf_wire_type;
using Tag = protozero::pbf_tag_type;

// The numbers of the fields, by message.
namespace tags {
constexpr Tag max_num_tokens = 5;                       // LlmMetadata
constexpr Tag llm_executor = 1;                         // ExecutorMetadata
constexpr Tag max_history_size = 1, state_buffers = 2;  // LlmExecutorMetadata
constexpr Tag prefill_input = 1, decode_input = 3, state_type = 6, sequence_axis = 7,
              minimum_length = 8, maximum_length = 9;      // StateBuffer
constexpr Tag min_input_length = 5, max_input_length = 6;  // EmbeddingMetadata
constexpr Tag transformer = 1;                             // LlmParameters
constexpr Tag max_seq_length = 2;                          // TransformerParameters
}  // namespace tags

constexpr int64_t global_key_cache = 1, global_value_cache = 2;

std::vector<std::string_view> strings_in(std::string_view message, Tag tag) {
  std::vector<std::string_view> found;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(tag, pbf_wire_type::length_delimited);) {
    const protozero::data_view view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  }
  return found;
}

int64_t number_in(std::string_view message, Tag tag) {
  int64_t number = 0;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(tag, pbf_wire_type::varint);)
    number = reader.get_int64();
  return number;
}

/// Has `change` give each field with this tag a new value. All other fields keep their bytes.
template <class Value>
std::string with_field(std::string_view message, Tag tag,
                       const std::function<Value(Value)>& change) {
  constexpr bool is_number = std::is_integral_v<Value>;
  std::string result;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    if (reader.tag() != tag ||
        reader.wire_type() !=
            (is_number ? pbf_wire_type::varint : pbf_wire_type::length_delimited)) {
      reader.skip();
      result.append(start, reader.data().data());
    } else if constexpr (is_number) {
      protozero::pbf_writer(result).add_int64(tag, change(reader.get_int64()));
    } else {
      protozero::pbf_writer(result).add_string(tag, change(reader.get_string()));
    }
  }
  return result;
}

/// The length that several axes have room for: the longest was `before`, and of those that were so
/// long, the shortest is now `after`.
struct SharedLength {
  int64_t before = 0;
  int64_t after = 0;

  void add(SharedLength axis) {
    if (axis.after < 0 || axis.before < before) return;
    after = axis.before > before ? axis.after : std::min(after, axis.after);
    before = axis.before;
  }
};

/// The axis of the input that a StateBuffer describes.
SharedLength state_length(std::string_view state, const std::vector<InputHistory>& inputs) {
  const auto axis = static_cast<size_t>(number_in(state, tags::sequence_axis));
  SharedLength length;
  for (const Tag tag : {tags::prefill_input, tags::decode_input}) {
    for (const std::string_view name : strings_in(state, tag)) {
      for (const InputHistory& input : inputs) {
        if (input.name == name && axis < input.before.size())
          length.add({.before = input.before[axis], .after = input.after[axis]});
      }
    }
  }
  return length;
}

/// Where nothing says which axis is the sequence, it is the longest that changed, but for the
/// batch.
SharedLength changed_length(const std::vector<InputHistory>& inputs, std::string_view name_part) {
  SharedLength length;
  for (const auto& [name, before, after] : inputs) {
    if (name.find(name_part) == std::string::npos) continue;
    for (size_t axis = 1; axis < before.size(); ++axis) {
      if (before[axis] != after[axis]) length.add({.before = before[axis], .after = after[axis]});
    }
  }
  return length;
}

/// How many tokens the caches hold. Those of a sliding window set no limit.
SharedLength cache_length(const BundleLayout& bundle, const std::vector<InputHistory>& inputs) {
  SharedLength length;
  for (const BundleSection& section : bundle.sections) {
    if (section.kind != SectionKind::executor_metadata) continue;
    for (const std::string_view executor : strings_in(as_text(section.data), tags::llm_executor)) {
      for (const std::string_view state : strings_in(executor, tags::state_buffers)) {
        const int64_t type = number_in(state, tags::state_type);
        if (type == global_key_cache || type == global_value_cache)
          length.add(state_length(state, inputs));
      }
    }
  }
  return length.before > 0 ? length : changed_length(inputs, "cache");
}

class MetadataMender {
 public:
  MetadataMender(const BundleLayout& bundle, const std::vector<InputHistory>& inputs,
                 const Listener& listener)
      : bundle_(bundle), inputs_(inputs), listener_(listener) {}

  [[nodiscard]] std::string run(SectionKind kind, std::string_view message) const {
    switch (kind) {
      case SectionKind::llm_metadata:
        return limit(message, tags::max_num_tokens, "max_num_tokens", cache());
      case SectionKind::executor_metadata:
        return with_field<std::string>(message, tags::llm_executor,
                                       [&](const std::string& old) { return executor(old); });
      case SectionKind::embedding_metadata: {
        const SharedLength length = changed_length(inputs_, "");
        return limit(follow(message, tags::min_input_length, "min_input_length", length),
                     tags::max_input_length, "max_input_length", length);
      }
      case SectionKind::llm_parameters:
        return with_field<std::string>(message, tags::transformer, [&](const std::string& old) {
          return limit(old, tags::max_seq_length, "max_seq_length", cache());
        });
      default: return std::string(message);
    }
  }

 private:
  [[nodiscard]] SharedLength cache() const { return cache_length(bundle_, inputs_); }

  [[nodiscard]] std::string executor(std::string_view message) const {
    return with_field<std::string>(
        limit(message, tags::max_history_size, "max_history_size", cache()), tags::state_buffers,
        [&](const std::string& state) {
          const SharedLength length = state_length(state, inputs_);
          return limit(follow(state, tags::minimum_length, "minimum_sequence_length", length),
                       tags::maximum_length, "maximum_sequence_length", length);
        });
  }

  /// A number that was the length follows it, and one that was within it stays so.
  [[nodiscard]] std::string follow(std::string_view message, Tag tag, std::string_view name,
                                   SharedLength length) const {
    return with_field<int64_t>(message, tag, [&](int64_t old) {
      if (length.before == length.after || old > length.before) return old;
      const int64_t now = old == length.before ? length.after : std::min(old, length.after);
      if (now != old && listener_.trace)
        listener_.trace(fmt::format("the bundle's {}: {} -> {}", name, old, now));
      return now;
    });
  }

  /// The same, for a number that keeps a runtime from using more.
  [[nodiscard]] std::string limit(std::string_view message, Tag tag, std::string_view name,
                                  SharedLength length) const {
    std::string result = follow(message, tag, name, length);
    const int64_t now = number_in(result, tag);
    if (length.before != length.after && now > 0 && now != length.after) {
      listener_.warn(fmt::format(
          "the bundle's {} stays {}, as it was not the length that changed from {} to {}", name,
          now, length.before, length.after));
    }
    return result;
  }

  const BundleLayout& bundle_;
  const std::vector<InputHistory>& inputs_;
  const Listener& listener_;
};

}  // namespace

std::optional<std::string> with_new_sizes(const BundleLayout& bundle, const BundleSection& section,
                                          const std::vector<InputHistory>& inputs,
                                          const Listener& listener) {
  const auto is_same = [](const InputHistory& input) { return input.before == input.after; };
  if (section.kind < SectionKind::llm_metadata || std::ranges::all_of(inputs, is_same))
    return std::nullopt;
  try {
    const std::string_view old = as_text(section.data);
    std::string message = MetadataMender(bundle, inputs, listener).run(section.kind, old);
    return message == old ? std::nullopt : std::optional(std::move(message));
  } catch (const protozero::exception&) {
    fail("the bundle is damaged: its metadata cannot be read, and so cannot get the new sizes");
  }
}

}  // namespace shaper
