#include "importers/bundles/bundle_importer.h"

#include "importers/binary_importer.h"
#include "ir/support/diagnostics.h"

namespace shaper {

std::optional<BundleLayout> import_bundle(Bytes file) {
  if (binary_format(file)) return std::nullopt;
  if (auto bundle = import_litertlm(file)) return bundle;
  return import_task(file);
}

Bytes bundle_part(Bytes file, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > file.size() || size > file.size() - offset) {
    fail("the bundle is truncated or damaged: {} lies outside it, with {} at {} of {}", what,
         counted(size, "byte"), offset, file.size());
  }
  return file.subspan(offset, size);
}

}  // namespace shaper
