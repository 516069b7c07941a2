#pragma once

// The options and extras of what a pass makes or changes.

#include "ir/default_options.h"
#include "ir/graph.h"
#include "ir/support/storage.h"

namespace shaper {

/// The options of `node`, with one scalar changed.
inline Record with_option(Storage& storage, const Node& node, std::string_view name,
                          int64_t value) {
  const TableType& type = *info(node.code).options;
  return storage.edited(type, node.options,
                        [&](TableWriter& writer) { writer.scalar(type.find(name)->slot, value); });
}

/// Extras that hold the quantisation of `like`, and nothing else.
inline Record quantized_like(Storage& storage, const Value& like) {
  if (!like.is_quantized()) return {};
  return storage.record(*like.extras.type(), [&](TableWriter& writer) {
    writer.child(schema::circle::Tensor::VT_QUANTIZATION, like.quantization());
  });
}

}  // namespace shaper
