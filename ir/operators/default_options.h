#pragma once

#include "ir/operators/operators.h"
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

}  // namespace shaper
