#pragma once

// The layout of a file that holds models beside other things. All bytes are views into its source.

#include <algorithm>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/support/zip.h"

namespace shaper {

struct BundleLayout;

enum class BundleFormat : uint8_t { litertlm, task };

enum class SectionKind : uint8_t {
  other,
  model,
  bundle,
  tokenizer,
  weights,  ///< Of a model that keeps them outside.
  // Protobuf messages that repeat sizes of the models. The last is MediaPipe's.
  llm_metadata,
  executor_metadata,
  embedding_metadata,
  llm_parameters,
};

/// Where the header of a .litertlm file stores the bounds of a section.
struct SectionBounds {
  size_t begin_field = 0;
  size_t end_field = 0;
};

struct BundleSection {
  std::string name;
  SectionKind kind = SectionKind::other;
  Bytes data;
  std::variant<SectionBounds, ZipRecords> record;
  std::unique_ptr<BundleLayout> nested;  ///< For a bundle.
};

struct BundleLayout {
  BundleFormat format = BundleFormat::litertlm;
  Bytes bytes;
  Bytes head;                           ///< What precedes the first section, or its zip header.
  std::vector<BundleSection> sections;  ///< In the order of their data.
  Bytes tail;                           ///< What follows the last section, or the zip's directory.
  size_t zip_origin = 0;                ///< Where the offsets of a zip count from.

  [[nodiscard]] size_t offset_of(Bytes part) const {
    return static_cast<size_t>(part.data() - bytes.data());
  }
};

/// Tables and constants are read in place, in words of this size.
inline constexpr size_t least_model_alignment = 4;

constexpr std::string_view extension_of(BundleFormat format) {
  return format == BundleFormat::litertlm ? ".litertlm" : ".task";
}

}  // namespace shaper
