#pragma once

// The options and extras of what a pass makes or changes.

#include "ir/graph.h"
#include "ir/support/storage.h"

namespace shaper {

/// Whether a node that is made without options gets a table of defaults: luci and onert read the
/// options without looking whether there are any. For RESHAPE and CAST, defaults would say
/// something.
inline bool takes_default_options(OpCode code) {
  const TableType* type = info(code).options;
  return type != nullptr && !type->fields.empty() && code != OpCode::RESHAPE &&
         code != OpCode::CAST;
}

/// `options`, or if they are absent, those defaults.
inline Record or_default_options(Storage& storage, OpCode code, Record options) {
  if (options || !takes_default_options(code)) return options;
  return storage.record(*info(code).options, [](TableWriter&) {});
}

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
