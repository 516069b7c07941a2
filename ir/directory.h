#pragma once

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/id.h"

namespace shaper {

struct Module;
struct Signature;

/// Finds a module's signatures by graph, its ports by tensor, and its tensors by name.
class Directory {
 public:
  /// The tensors that go by one name. A second one makes it ambiguous.
  struct Bearers {
    ValueId first;
    ValueId second;
  };
  enum class Among : uint8_t { inputs, tensors };

  explicit Directory(const Module& module);

  [[nodiscard]] std::span<const Signature* const> signatures(GraphId graph) const {
    return signatures_[graph.index()];
  }
  /// The name by which callers know an input or output: its signature's, else the tensor's.
  [[nodiscard]] std::string_view port_name(ValueRef value) const;
  /// An operator that calls the subgraph, or none.
  NodeRef first_caller(GraphId graph);
  /// A tensor's own name goes before a name in a signature.
  Bearers named(GraphId graph, Among among, std::string_view name);

 private:
  using Names = std::unordered_map<std::string_view, Bearers>;

  [[nodiscard]] Names index_names(GraphId graph, Among among) const;

  const Module& module_;
  std::vector<std::vector<const Signature*>> signatures_;
  std::map<ValueRef, std::string_view> port_names_;
  std::map<std::pair<GraphId, Among>, Names> names_;  ///< Each is made when first asked for.
  std::vector<NodeRef> first_callers_;                ///< Likewise.
};

}  // namespace shaper
