#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <ranges>

namespace shaper {

/// An index into one kind of array. The default is none, which the formats write as -1.
template <class Tag>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(size_t index) : index_(static_cast<uint32_t>(index)) {}

  [[nodiscard]] constexpr uint32_t index() const { return index_; }
  constexpr explicit operator bool() const { return index_ != UINT32_MAX; }
  friend constexpr auto operator<=>(Id, Id) = default;

  /// The first `count` ids.
  static auto first(size_t count) {
    return std::views::iota(size_t{0}, count) |
           std::views::transform([](size_t i) { return Id(i); });
  }

 private:
  uint32_t index_ = UINT32_MAX;
};

using GraphId = Id<struct GraphTag>;
using NodeId = Id<struct NodeTag>;
using ValueId = Id<struct ValueTag>;
using BufferId = Id<struct BufferTag>;

/// A node or value anywhere in a module.
struct NodeRef {
  GraphId graph;
  NodeId node;
  friend auto operator<=>(NodeRef, NodeRef) = default;
};

struct ValueRef {
  GraphId graph;
  ValueId value;
  friend auto operator<=>(ValueRef, ValueRef) = default;
};

}  // namespace shaper
