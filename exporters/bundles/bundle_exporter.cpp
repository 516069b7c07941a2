#include "exporters/bundles/bundle_exporter.h"

#include <bit>

namespace shaper {
namespace {

void write_bundle(const BundleLayout& bundle, const Source& source, NewSections& contents,
                  Sink& sink) {
  for (const BundleSection& section : bundle.sections) {
    if (section.nested) write_bundle(*section.nested, source, contents, contents[&section]);
  }
  if (bundle.format == BundleFormat::task) return export_task(bundle, source, contents, sink);
  export_litertlm(bundle, source, contents, sink);
}

}  // namespace

void export_bundle(const BundleLayout& bundle, const Source& source, NewSections contents,
                   Sink& sink) {
  Draft whole;
  write_bundle(bundle, source, contents, whole);
  sink.reserve(whole.size());
  whole.write_to(sink);
}

size_t kept_alignment(size_t offset) {
  constexpr size_t largest_page = size_t{1} << 16U;
  return size_t{1} << std::countr_zero(offset | largest_page);
}

}  // namespace shaper
