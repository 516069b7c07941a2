#pragma once

#include "ir/support/source.h"
#include "ir/wire/record.h"

namespace shaper {

struct VerifiedModel {
  Record root;
  size_t extent = 0;  ///< The end of the last byte that the flatbuffer refers to.
};

/// Checks that every table, vector and string lies inside `file`. Unlike a generated verifier, it
/// says where the damage is, refuses what the schemas do not know, so that export cannot drop it,
/// and bounds the work that shared offsets can ask for.
VerifiedModel verify(const Source& file, Format format);
/// The same for a flatbuffer in one of a model's buffers. Returns its root.
Record verify(const Source& source, Bytes flatbuffer, const TableType& root);

/// Whether RandomOptions are Circle 0.4's, which had seeds of 32 bits under the same tag.
bool has_narrow_seeds(Record random_options);

}  // namespace shaper
