#pragma once

#include <optional>

#include "ir/bundle.h"

namespace shaper {

/// Nothing if the file is no bundle. The models in it are found, but not read.
std::optional<BundleLayout> import_bundle(Bytes file);

/// Each of these also gives nothing for a file of another format.
std::optional<BundleLayout> import_litertlm(Bytes file);
std::optional<BundleLayout> import_task(Bytes file);

/// `size` bytes at `offset`. If they are not all there, it fails and names `what`.
Bytes bundle_part(Bytes file, uint64_t offset, uint64_t size, std::string_view what);

}  // namespace shaper
