#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <ranges>

namespace shaper {

/// The ids below a count, in order. The same from `std::views` is slow to compile, in every file.
template <class Key>
class IdRange {
 public:
  struct Iterator {
    using value_type = Key;
    using difference_type = ptrdiff_t;

    Key operator*() const { return Key(index); }
    Iterator& operator++() {
      ++index;
      return *this;
    }
    Iterator& operator--() {
      --index;
      return *this;
    }
    Iterator operator++(int) { return {index++}; }
    Iterator operator--(int) { return {index--}; }
    friend bool operator==(Iterator, Iterator) = default;

    size_t index = 0;
  };

  explicit IdRange(size_t count) : count_(count) {}

  [[nodiscard]] Iterator begin() const { return {0}; }
  [[nodiscard]] Iterator end() const { return {count_}; }
  [[nodiscard]] size_t size() const { return count_; }

 private:
  size_t count_;
};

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
  static IdRange<Id> first(size_t count) { return IdRange<Id>(count); }

 private:
  uint32_t index_ = UINT32_MAX;
};

using GraphId = Id<struct GraphTag>;
using NodeId = Id<struct NodeTag>;
using ValueId = Id<struct ValueTag>;
using BufferId = Id<struct BufferTag>;
/// An operator of the file that a module was read from, counted through all subgraphs.
using FileOperatorId = Id<struct FileOperatorTag>;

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

template <class Key>
inline constexpr bool std::ranges::enable_borrowed_range<shaper::IdRange<Key>> = true;
