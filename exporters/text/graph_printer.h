#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper::text {

/// Prints one graph so that reading it back gives each tensor its index again.
class GraphPrinter {
 public:
  /// Adds the buffers that the text names by label to `labelled_buffers`.
  GraphPrinter(const Module& module, GraphId id, Placeholders placeholders,
               std::set<BufferId>& labelled_buffers);

  void print(const std::function<void(std::string_view)>& write, const Listener& listener);
  /// The label of a tensor. The first call decides it, and must come in the order of the text.
  std::string label(ValueId id);

 private:
  std::string reference(ValueId id);
  std::string definition(ValueId id);
  std::string declaration(ValueId id);
  std::string statement(const Node& node);
  std::string options(const Node& node);
  std::string literal(const Value& value);
  std::string buffer_label(BufferId buffer);
  [[nodiscard]] bool has_literal(const Value& value) const;
  [[nodiscard]] bool can_inline(ValueId id) const;
  [[nodiscard]] bool needs_declaration(ValueId id) const;

  enum class Label : uint8_t { undecided, named, numbered, inlined };

  const Module& module_;
  const Graph& graph_;
  Placeholders placeholders_;
  std::set<BufferId>& labelled_buffers_;
  std::vector<Label> labels_;
  std::unordered_map<std::string_view, size_t> name_counts_;
  std::set<ValueId> ports_;
  /// A reader gives tensors without a number the free indices in turn, so theirs must ascend.
  size_t least_unnumbered_ = 0;
};

}  // namespace shaper::text
