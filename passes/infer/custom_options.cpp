#include "passes/infer/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>

#include "ir/wire/flex_map.h"

namespace shaper {
namespace {

constexpr std::string_view flex_prefix = "Flex";
constexpr size_t most_list_entries = 64;

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

/// Calls `visit(number, payload)` for each field of a protobuf message. A varint's payload is its
/// bytes, just like that of a packed list of one. Returns whether the message is whole.
bool for_each_field(std::string_view message, const auto& visit) {
  enum WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2 };
  while (!message.empty()) {
    const uint64_t key = take_varint(message);
    uint64_t size = (key & 7U) == fixed64 ? 8 : 4;
    if ((key & 7U) == delimited) size = take_varint(message);
    if (std::string_view rest = message; (key & 7U) == varint) {
      take_varint(rest);
      size = message.size() - rest.size();
    }
    if (size > message.size()) return false;
    visit(key >> 3U, message.substr(0, size));
    message.remove_prefix(size);
  }
  return true;
}

void add_integers(flexbuffers::Reference value, std::vector<int64_t>& integers) {
  const auto add_each = [&](const auto& list) {
    for (size_t i = 0; i < std::min<size_t>(list.size(), most_list_entries); ++i) {
      if (list[i].IsNumeric()) integers.push_back(list[i].AsInt64());
    }
  };
  if (value.IsIntOrUint() || value.IsBool()) integers.push_back(value.AsInt64());
  visit_vector(value, add_each);
}

}  // namespace

CustomOptions::CustomOptions(const Node& node) : is_damaged_(!node.custom_options.empty()) {
  if (node.custom_options.size() > FlexMap::most_bytes) return;
  // A copy is aligned, as the options in a file need not be.
  const std::vector<uint8_t> bytes(node.custom_options.begin(), node.custom_options.end());
  std::vector<uint8_t> visited;
  if (bytes.empty() || !flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) return;
  const flexbuffers::Reference root = flexbuffers::GetRoot(bytes);
  if (root.IsUntypedVector() && root.AsVector()[1].IsString())
    read_node_def(root.AsVector()[1].AsString().str());
  if (!root.IsMap()) return;
  is_damaged_ = false;
  const flexbuffers::Map map = root.AsMap();
  for (size_t i = 0; i < std::min({map.size(), map.Keys().size(), most_list_entries}); ++i) {
    Attribute& attribute = attributes_.emplace_back(Attribute{.name = map.Keys()[i].AsKey()});
    const flexbuffers::Reference value = map.Values()[i];
    add_integers(value, attribute.integers);
    if (value.IsNumeric() || value.IsBool()) attribute.real = value.AsFloat();
    if (value.IsString()) attribute.text = value.AsString().str();
  }
}

void CustomOptions::read_node_def(std::string_view message) {
  constexpr uint64_t node_attr = 5;
  constexpr uint64_t entry_key = 1;
  enum AttrValue : uint8_t { list = 1, text = 2, integer = 3, boolean = 5, type = 6 };
  is_damaged_ = !for_each_field(message, [&](uint64_t number, std::string_view entry) {
    if (number != node_attr) return;
    Attribute& attribute = attributes_.emplace_back();
    const auto read_scalar = [&](uint64_t kind, std::string_view payload) {
      if (kind == text) attribute.text = payload;
      while ((kind == integer || kind == boolean || kind == type) && !payload.empty()) {
        attribute.integers.push_back(static_cast<int64_t>(take_varint(payload)));
      }
    };
    for_each_field(entry, [&](uint64_t part, std::string_view value) {
      if (part == entry_key) {
        attribute.name = value;
        return;
      }
      for_each_field(value, [&](uint64_t kind, std::string_view payload) {
        if (kind != list) return read_scalar(kind, payload);
        for_each_field(payload, read_scalar);
      });
    });
  });
}

const CustomOptions::Attribute& CustomOptions::find(std::string_view name) const {
  static const Attribute none;
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found == attributes_.end() ? none : *found;
}

std::optional<int64_t> CustomOptions::integer(std::string_view name) const {
  const std::vector<int64_t>& values = find(name).integers;
  return values.size() == 1 ? std::optional(values[0]) : std::nullopt;
}

std::vector<int64_t> CustomOptions::integers(std::string_view name) const {
  return find(name).integers;
}

std::string CustomOptions::text(std::string_view name) const { return find(name).text; }

std::string_view tensorflow_name(const Node& node) {
  return node.custom_name.substr(node.custom_name.starts_with(flex_prefix) ? flex_prefix.size()
                                                                           : 0);
}

}  // namespace shaper
