// A .litertlm file: a magic word, a version, a flatbuffer that lists the sections, and those.

#include <flatbuffers/flatbuffers.h>

#include "importers/bundles/bundle_importer.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t major_version_field = 8, list_end_field = 24, list_start = 32;

SectionKind kind_of_data_type(uint8_t type) {
  switch (type) {
    case 3: return SectionKind::model;
    case 4:
    case 6: return SectionKind::tokenizer;
    case 7: return SectionKind::weights;
    case 5: return SectionKind::llm_metadata;
    case 8: return SectionKind::embedding_metadata;
    case 9: return SectionKind::executor_metadata;
    default: return SectionKind::other;
  }
}

/// Verifies and reads just the fields that locate and name the sections, so that those of later
/// versions are carried over.
class SectionListReader {
 public:
  SectionListReader(Bytes file, Bytes list)
      : file_(file), list_(list), checks_(list.data(), list.size()) {}

  std::vector<BundleSection> run() {
    std::vector<BundleSection> sections;
    const Table& root = table(follow(list_.data()));
    for (const Table* object : tables(table(child(root, root_sections)), list_objects))
      sections.push_back(section(*object, sections.size()));
    return sections;
  }

 private:
  using Table = flatbuffers::Table;
  using Field = flatbuffers::voffset_t;
  using Offsets = flatbuffers::Vector<flatbuffers::uoffset_t>;

  static constexpr Field root_sections = 6, list_objects = 4;
  static constexpr Field object_items = 4, object_begin = 6, object_end = 8, object_type = 10;
  static constexpr Field item_key = 4, item_type = 6, item_value = 8, string_value = 4;
  static constexpr uint8_t string_type = 9;

  static void expect(bool holds) {
    if (!holds) fail("the bundle is damaged: its list of sections cannot be read");
  }

  const uint8_t* follow(const uint8_t* at) {
    const size_t distance = checks_.VerifyOffset(static_cast<size_t>(at - list_.data()));
    expect(distance != 0);
    return at + distance;
  }

  const Table& table(const uint8_t* at) {
    expect(checks_.VerifyTableStart(at) && checks_.EndTable());
    return *reinterpret_cast<const Table*>(at);
  }

  const uint8_t* child(const Table& parent, Field field) {
    expect(parent.CheckField(field));
    return follow(parent.GetAddressOf(field));
  }

  std::vector<const Table*> tables(const Table& parent, Field field) {
    std::vector<const Table*> found;
    if (!parent.CheckField(field)) return found;
    const auto* offsets = reinterpret_cast<const Offsets*>(child(parent, field));
    expect(checks_.VerifyVector(offsets));
    for (size_t i = 0; i < offsets->size(); ++i)
      found.push_back(&table(follow(offsets->Data() + i * sizeof(flatbuffers::uoffset_t))));
    return found;
  }

  std::string_view text(const Table& parent, Field field) {
    const auto* string = reinterpret_cast<const flatbuffers::String*>(child(parent, field));
    expect(checks_.VerifyString(string));
    return {string->c_str(), string->size()};
  }

  template <class T>
  T scalar(const Table& parent, Field field) {
    expect(parent.VerifyField<T>(checks_, field, 1));
    return parent.CheckField(field) ? load<T>(parent.GetAddressOf(field)) : T{};
  }

  std::string_view model_type(const Table& object) {
    for (const Table* item : tables(object, object_items)) {
      if (text(*item, item_key) == "model_type" && scalar<uint8_t>(*item, item_type) == string_type)
        return text(table(child(*item, item_value)), string_value).substr(0, longest_quoted_name);
    }
    return {};
  }

  BundleSection section(const Table& object, size_t index) {
    const auto begin = scalar<uint64_t>(object, object_begin);
    const auto end = scalar<uint64_t>(object, object_end);
    expect(begin != 0 && begin <= end);
    const auto position = [&](Field field) {
      return static_cast<size_t>(object.GetAddressOf(field) - file_.data());
    };
    const std::string number = fmt::format("section {}", index);
    const std::string_view type = model_type(object);
    return {.name = type.empty() ? number : std::string(type),
            .kind = kind_of_data_type(scalar<uint8_t>(object, object_type)),
            .data = bundle_part(file_, begin, end - begin, number),
            .record = SectionBounds{.begin_field = position(object_begin),
                                    .end_field = position(object_end)}};
  }

  Bytes file_;
  Bytes list_;
  flatbuffers::Verifier checks_;
};

}  // namespace

std::optional<BundleLayout> import_litertlm(Bytes file) {
  if (!as_text(file).starts_with("LITERTLM")) return std::nullopt;
  const Bytes start = bundle_part(file, 0, list_start, "its header");
  if (const auto version = load<uint32_t>(&start[major_version_field]); version != 1)
    fail("the bundle has version {} of the LiteRT-LM format, and only version 1 is known", version);
  auto end = load<uint64_t>(&start[list_end_field]);
  if (end <= list_start || end >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail("the bundle is damaged: its list of sections cannot end at {}", end);
  const Bytes list = bundle_part(file, list_start, end - list_start, "its list of sections");

  BundleLayout bundle{.format = BundleFormat::litertlm,
                      .bytes = file,
                      .sections = SectionListReader(file, list).run()};
  if (bundle.sections.empty()) return bundle;
  std::ranges::stable_sort(bundle.sections, {}, [&](const BundleSection& section) {
    return std::pair(bundle.offset_of(section.data), section.data.size());
  });
  for (const BundleSection& section : bundle.sections) {
    if (bundle.offset_of(section.data) < end)
      fail("the bundle is damaged: {} overlaps what lies before it", quote(section.name));
    end = bundle.offset_of(section.data) + section.data.size();
  }
  bundle.head = file.first(bundle.offset_of(bundle.sections[0].data));
  bundle.tail = file.subspan(end);
  return bundle;
}

}  // namespace shaper
