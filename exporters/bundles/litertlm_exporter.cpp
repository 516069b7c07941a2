// A .litertlm file keeps its header, with new bounds for the sections.

#include "exporters/bundles/bundle_exporter.h"

namespace shaper {

void export_litertlm(const BundleLayout& bundle, const Source& source, const NewSections& contents,
                     Sink& sink) {
  size_t all_offsets = 0;
  for (const BundleSection& section : bundle.sections)
    all_offsets |= bundle.offset_of(section.data);
  const size_t alignment = kept_alignment(all_offsets);

  std::vector<uint8_t> head(bundle.head.begin(), bundle.head.end());
  Draft body;
  const auto position = [&] { return head.size() + body.size(); };
  for (const BundleSection& section : bundle.sections) {
    const auto [begin_field, end_field] = std::get<SectionBounds>(section.record);
    body.write_zeros(round_up(position(), alignment) - position());
    store<uint64_t>(&head[begin_field], position());
    const auto replaced = contents.find(&section);
    replaced == contents.end() ? body.copy(source, section.data) : replaced->second.write_to(body);
    store<uint64_t>(&head[end_field], position());
  }
  sink.write(head);
  body.write_to(sink);
  sink.copy(source, bundle.tail);
}

}  // namespace shaper
