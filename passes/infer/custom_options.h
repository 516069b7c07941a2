#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace shaper {

/// The attributes of a custom operator: a FlexBuffer map, or for a Flex operator the TensorFlow
/// NodeDef in it. Damaged options have no attributes.
class CustomOptions {
 public:
  explicit CustomOptions(const Node& node);

  /// Whether there are options, of which some or all could not be read.
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }
  /// A boolean is 0 or 1.
  [[nodiscard]] std::optional<int64_t> integer(std::string_view name) const;
  /// Any single number of a FlexBuffer map.
  [[nodiscard]] std::optional<float> real(std::string_view name) const { return find(name).real; }
  [[nodiscard]] std::vector<int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const { return integer(name).value_or(0) != 0; }

 private:
  struct Attribute {
    std::string name;
    std::vector<int64_t> integers;
    std::optional<float> real{};
    std::string text;
  };

  void read_node_def(std::string_view message);
  [[nodiscard]] const Attribute& find(std::string_view name) const;

  std::vector<Attribute> attributes_;
  bool is_damaged_;
};

/// A custom operator's name without the prefix `Flex`.
std::string_view tensorflow_name(const Node& node);

}  // namespace shaper
