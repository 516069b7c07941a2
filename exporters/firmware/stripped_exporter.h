#pragma once

#include <span>
#include <string_view>

#include "exporters/binary_exporter.h"

namespace shaper {

/// Writes a TFLite file for flash: what TFLite Micro reads, with equal vectors, tables and weights
/// stored once. Every tensor and operator keeps its index, so a memory plan and the arena's size
/// stay true. Of the metadata, only the compression's and the `kept_metadata` stay.
void export_stripped(const Module& module, std::span<const std::string_view> kept_metadata,
                     Sink& file, const Listener& listener, const VersionFloor& version_floor);

}  // namespace shaper
