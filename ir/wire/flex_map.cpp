#include "ir/wire/flex_map.h"

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using flexbuffers::Reference;

/// A FlexBuffer cannot be changed in place, as a larger number may need more bytes.
class FlexWriter {
 public:
  std::vector<uint8_t> write(Reference root, const FlexMap::Changes& changes) {
    copy_map(root.AsMap(), changes);
    builder_.Finish();
    return builder_.GetBuffer();
  }

 private:
  void copy_map(const flexbuffers::Map& map, FlexMap::Changes changes) {
    builder_.Map([&] {
      for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
        const char* key = map.Keys()[i].AsKey();
        builder_.Key(key);
        const auto change = changes.extract(key);
        change ? replace(map.Values()[i], change.mapped()) : copy(map.Values()[i]);
      }
      for (const auto& [key, value] : changes) {
        builder_.Key(key);
        replace({}, value);
      }
    });
  }

  void replace(Reference old, const FlexMap::Value& value) {
    if (old.IsMap()) return copy_map(old.AsMap(), {{FlexMap::tensor_data, value}});
    const auto add = [&](const FlexMap::Scalar& scalar) {
      std::visit([&](const auto& each) { builder_.Add(each); }, scalar);
    };
    const auto* list = std::get_if<std::vector<FlexMap::Scalar>>(&value);
    if (list == nullptr) return add(std::get<FlexMap::Scalar>(value));
    const size_t start = builder_.StartVector();
    std::ranges::for_each(*list, add);
    const bool is_fixed =
        old.IsFixedTypedVector() && old.AsFixedTypedVector().size() == list->size();
    builder_.EndVector(start, old.IsTypedVector() || old.IsFixedTypedVector(), is_fixed);
  }

  void copy(Reference value) {
    // Values may share their parts, and so unfold to any size.
    if (++copied_ > FlexMap::most_bytes || builder_.GetSize() > 16 * FlexMap::most_bytes)
      fail("the attributes of an operator are too large to rewrite");
    if (value.IsMap()) return copy_map(value.AsMap(), {});
    const auto copy_list = [&](const auto& list) {
      const size_t start = builder_.StartVector();
      for (size_t i = 0; i < list.size(); ++i) copy(list[i]);
      builder_.EndVector(start, !value.IsUntypedVector(), value.IsFixedTypedVector());
    };
    if (visit_vector(value, copy_list)) return;
    if (value.IsBool()) return builder_.Bool(value.AsBool());
    if (value.IsInt()) return builder_.Int(value.AsInt64());
    if (value.IsUInt()) return builder_.UInt(value.AsUInt64());
    if (value.IsFloat()) return builder_.Double(value.AsDouble());
    if (value.IsString()) {
      builder_.String(value.AsString().str());
    } else if (value.IsKey()) {
      builder_.Key(value.AsKey());
    } else if (value.IsBlob()) {
      builder_.Blob(value.AsBlob().data(), value.AsBlob().size());
    } else {
      builder_.Null();
    }
  }

  flexbuffers::Builder builder_;
  size_t copied_ = 0;
};

}  // namespace

std::optional<FlexMap> FlexMap::read(Bytes bytes) {
  if (bytes.empty() || bytes.size() > most_bytes) return std::nullopt;
  FlexMap map(bytes);
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(map.bytes_.data(), bytes.size(), &visited) ||
      !flexbuffers::GetRoot(map.bytes_).IsMap())
    return std::nullopt;
  return map;
}

std::vector<FlexMap::Entry> FlexMap::entries() const {
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes_).AsMap();
  std::vector<Entry> all;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i)
    all.emplace_back(map.Keys()[i].AsKey(), map.Values()[i]);
  return all;
}

std::vector<uint8_t> FlexMap::with(const Changes& changes) const {
  return FlexWriter().write(flexbuffers::GetRoot(bytes_), changes);
}

}  // namespace shaper
