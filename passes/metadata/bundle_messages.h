#pragma once

// The protobuf messages of a bundle. Fields that an edit does not name keep their bytes.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/bundle.h"

namespace shaper {

/// The contents of one section of metadata.
struct BundleMessage {
  const BundleSection* section = nullptr;
  std::string bytes;
};

using BundleMessages = std::vector<BundleMessage>;

/// Those of the bundle itself, and not of the bundles in it.
BundleMessages messages_of(const BundleLayout& bundle);

/// Each function throws a Fault for a damaged message.
namespace proto {

using Tag = uint32_t;

// The numbers of the fields, by message.
inline constexpr Tag max_num_tokens = 5;  // LlmMetadata
inline constexpr Tag llm_executor = 1;    // ExecutorMetadata
inline constexpr Tag max_history_size = 1, state_buffers = 2,
                     mask_settings = 3;        // LlmExecutorMetadata
inline constexpr Tag sliding_window_size = 3;  // AttentionMaskSettings
inline constexpr Tag prefill_input = 1, prefill_output = 2, decode_input = 3, decode_output = 4,
                     state_type = 6, sequence_axis = 7, minimum_length = 8,
                     maximum_length = 9;                          // StateBuffer
inline constexpr Tag min_input_length = 5, max_input_length = 6;  // EmbeddingMetadata
inline constexpr Tag transformer = 1;                             // LlmParameters
inline constexpr Tag max_seq_length = 2;                          // TransformerParameters

std::vector<std::string_view> strings_in(std::string_view message, Tag tag);
std::optional<int64_t> number_in(std::string_view message, Tag tag);

/// These two have `change` give each field with this tag a new value. A string may get none.
std::string with_numbers(std::string_view message, Tag tag,
                         const std::function<int64_t(int64_t)>& change);
std::string with_strings(std::string_view message, Tag tag,
                         const std::function<std::optional<std::string>(std::string_view)>& change);

/// Adds the field if it is missing.
void set_number(std::string& message, Tag tag, int64_t number);
void add_string(std::string& message, Tag tag, std::string_view text);

}  // namespace proto
}  // namespace shaper
