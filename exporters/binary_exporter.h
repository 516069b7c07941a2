#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "ir/support/sink.h"

namespace shaper {

/// The least version to write for a node. If it is empty, each node keeps its own.
using VersionFloor = std::function<int32_t(NodeRef)>;

/// Writes the module with the shapes that inference found, or the stored ones where it has not run.
/// Refuses by name what `format` lacks; a sink that cannot seek has then got nothing.
void export_binary(const Module& module, Format format, Sink& file, const Listener& listener,
                   Placeholders placeholders = Placeholders::keep,
                   const VersionFloor& version_floor = {});

}  // namespace shaper
