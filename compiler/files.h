#pragma once

// What a file's name asks for, and what an existing file holds.

#include <optional>
#include <string>

#include "circle_shaper/model.h"
#include "ir/bundle.h"
#include "ir/module.h"

namespace shaper {

/// The format that is asked for, or else the one that the path's extension names, if any.
std::optional<FileFormat> format_for(const std::string& path, std::optional<FileFormat> asked);
/// Likewise for the output that these rewrites are made for.
std::optional<FileFormat> output_format_of(const Rewrites& rewrites);
Format binary_format_of(std::optional<FileFormat> asked, Format otherwise);
FileFormat file_format_of(Format format);
/// The kind of bundle that the path's extension names, if any.
std::optional<BundleFormat> bundle_format_for(std::string_view path);

/// Whether there is a file at `path`, and it is a bundle, even a damaged one.
bool holds_bundle(const std::string& path);

}  // namespace shaper
