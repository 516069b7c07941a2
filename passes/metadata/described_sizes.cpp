#include "passes/metadata/described_sizes.h"

#include "passes/metadata/attached_files.h"
#include "passes/metadata/attached_sizes.h"
#include "passes/metadata/label_files.h"
#include "passes/metadata/normalization.h"

namespace shaper {
namespace {

/// Nothing unless it states another size.
Record with_default_size(Storage& storage, Record port, PlaneSize size) {
  const Record image = properties_of<meta::ImageProperties>(port);
  const Record old = image.child("default_size");
  if (!old || PlaneSize{old.scalar("height"), old.scalar("width")} == size) return {};
  const Record stated = storage.record(*old.type(), [&](TableWriter& writer) {
    writer.scalar(meta::ImageSize::VT_HEIGHT, size.height);
    writer.scalar(meta::ImageSize::VT_WIDTH, size.width);
  });
  const auto with = [&](Record parent, Slot slot, Record child) {
    return storage.edited(*parent.type(), parent, [&](TableWriter& w) { w.child(slot, child); });
  };
  return with(port, meta::TensorMetadata::VT_CONTENT,
              with(port.child("content"), meta::Content::VT_CONTENT_PROPERTIES,
                   with(image, meta::ImageProperties::VT_DEFAULT_SIZE, stated)));
}

}  // namespace

void require_same_classes(const Module& module, std::string_view file, std::optional<int64_t> old,
                          std::optional<int64_t> now) {
  if (!old || old == now) return;
  const std::string text = read_attached_file(module, file).value_or("");
  // A file that did not fit before may be meant for the new number.
  if (std::cmp_not_equal(count_labels(text), *old) &&
      std::cmp_not_equal(count_calibrations(text), *old))
    return;
  refuse_for_description(fmt::format("{} has a line for each of {} classes, and there would be {}",
                                     quote_shortened(file), *old,
                                     now ? std::to_string(*now) : "any number"));
}

std::vector<SizeEdit> follow_described_sizes(Module& module, const DescribedSizes& old,
                                             const DescribedSizes& now) {
  std::vector<SizeEdit> edits = follow_attached_sizes(module, old.first_input, now.first_input);
  std::optional<Description> description = Description::read(module);
  if (!description) return edits;
  for (const auto& [file, classes] : now.classes) {
    if (old.classes.contains(file))
      require_same_classes(module, file, old.classes.at(file), classes);
  }
  const size_t of_files = edits.size();
  const auto note = [&](const char* what, const auto& before, const auto& after) {
    edits.push_back({.where = std::string(description_name),
                     .what = what,
                     .before = fmt::to_string(before),
                     .after = fmt::to_string(after)});
  };
  for (const auto& [place, size] : now.images) {
    if (old.images.contains(place) && old.images.at(place) == size) continue;
    Record& port = description->ports(place.first)[place.second];
    const Record stated = properties_of<meta::ImageProperties>(port).child("default_size");
    const Record resized = with_default_size(module.storage, port, size);
    if (!resized) continue;
    port = resized;
    note("default_size", to_string(Dims{stated.scalar("height"), stated.scalar("width")}),
         to_string(Dims{size.height, size.width}));
  }
  const Record options = description->custom_options(module, detector_entry);
  if (options && now.has_dynamic_grids && !old.has_dynamic_grids)
    refuse_for_description("it lists anchors, which need an image of static size");
  if (options && !now.has_dynamic_grids && old.grids != now.grids) {
    const Record regridded = regrid_anchors(module.storage, options, old.grids, now.grids);
    description->set_custom_options(module.storage, detector_entry, regridded);
    note("anchors", options.child("tensors_decoding_options").scalar("num_boxes"),
         regridded.child("tensors_decoding_options").scalar("num_boxes"));
  }
  if (edits.size() > of_files) description->store(module);
  return edits;
}

}  // namespace shaper
