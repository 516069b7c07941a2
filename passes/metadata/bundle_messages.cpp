#include "passes/metadata/bundle_messages.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "ir/support/diagnostics.h"

namespace shaper {

BundleMessages messages_of(const BundleLayout& bundle) {
  BundleMessages messages;
  for (const BundleSection& section : bundle.sections) {
    if (section.kind >= SectionKind::llm_metadata)
      messages.push_back({.section = &section, .bytes = std::string(as_text(section.data))});
  }
  return messages;
}

namespace proto {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

/// `take` reads each field with this tag and type. The bytes of all others go to `others`.
void scan(std::string_view message, Tag tag, pbf_wire_type type,
          const std::function<void(pbf_reader&)>& take, std::string* others = nullptr) {
  try {
    pbf_reader reader(message.data(), message.size());
    for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
      if (reader.tag() == tag && reader.wire_type() == type) {
        take(reader);
        continue;
      }
      reader.skip();
      if (others != nullptr) others->append(start, reader.data().data());
    }
  } catch (const protozero::exception&) {
    fail("the bundle is damaged: its metadata cannot be read");
  }
}

std::string_view next_string(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

}  // namespace

std::vector<std::string_view> strings_in(std::string_view message, Tag tag) {
  std::vector<std::string_view> found;
  scan(message, tag, pbf_wire_type::length_delimited,
       [&](pbf_reader& reader) { found.push_back(next_string(reader)); });
  return found;
}

std::optional<int64_t> number_in(std::string_view message, Tag tag) {
  std::optional<int64_t> number;
  scan(message, tag, pbf_wire_type::varint,
       [&](pbf_reader& reader) { number = reader.get_int64(); });
  return number;
}

std::string with_numbers(std::string_view message, Tag tag,
                         const std::function<int64_t(int64_t)>& change) {
  std::string result;
  const auto take = [&](pbf_reader& reader) {
    protozero::pbf_writer(result).add_int64(tag, change(reader.get_int64()));
  };
  scan(message, tag, pbf_wire_type::varint, take, &result);
  return result;
}

std::string with_strings(
    std::string_view message, Tag tag,
    const std::function<std::optional<std::string>(std::string_view)>& change) {
  std::string result;
  const auto take = [&](pbf_reader& reader) {
    if (const auto text = change(next_string(reader))) add_string(result, tag, *text);
  };
  scan(message, tag, pbf_wire_type::length_delimited, take, &result);
  return result;
}

void set_number(std::string& message, Tag tag, int64_t number) {
  if (!number_in(message, tag)) return protozero::pbf_writer(message).add_int64(tag, number);
  message = with_numbers(message, tag, [&](int64_t /*old*/) { return number; });
}

void add_string(std::string& message, Tag tag, std::string_view text) {
  protozero::pbf_writer(message).add_string(tag, text.data(), text.size());
}

}  // namespace proto
}  // namespace shaper
