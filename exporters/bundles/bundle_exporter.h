#pragma once

#include <map>

#include "ir/bundle.h"
#include "ir/support/draft.h"

namespace shaper {

/// New contents for some sections, of a bundle or of those inside it.
using NewSections = std::map<const BundleSection*, Draft>;

/// Writes a bundle that was read from `source`. Other sections keep their bytes, and all keep
/// their order and their alignment.
void export_bundle(const BundleLayout& bundle, const Source& source, NewSections contents,
                   Sink& sink);

/// For `export_bundle`, once the bundles inside are among the `contents`.
void export_litertlm(const BundleLayout& bundle, const Source& source, const NewSections& contents,
                     Sink& sink);
void export_task(const BundleLayout& bundle, const Source& source, const NewSections& contents,
                 Sink& sink);

/// The alignment of a section that lay at `offset`, as far as a runtime that maps it may care.
size_t kept_alignment(size_t offset);

}  // namespace shaper
