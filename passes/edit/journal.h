#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "passes/infer/inference.h"

namespace shaper {

/// The steps by which patches have been wired into one graph, for as long as they may be taken
/// back. What a target does with an operator can depend on its neighbours, so it must see them.
class Journal {
 public:
  struct Linked {
    NodeId node;
  };
  struct Revised {
    struct Before {
      Node node;
      Facts results;
      Notes notes;
    };
    NodeId node;
    std::unique_ptr<Before> before;
    bool changed_facts = false;
  };
  struct Erased {
    NodeId node;
    NodeId last_reader;
  };
  struct OperandSet {
    Use use;
    ValueId old;
  };
  struct ResultSet {
    NodeId node;
    uint32_t slot;
    ValueId old;
  };
  struct Stored {
    ValueId value;
    BufferId old;
    Contents contents;
  };
  struct PortsSet {
    bool are_inputs;
    std::vector<ValueId> old;
    std::vector<ValueId> now;
  };
  using Step = std::variant<Linked, Revised, Erased, OperandSet, ResultSet, Stored, PortsSet>;

  Journal(Module& module, Inference& inference) : module_(module), inference_(inference) {}

  /// Only while it is empty may that be another graph than before.
  void turn_to(GraphId graph) { graph_ = graph; }
  [[nodiscard]] GraphId graph_id() const { return graph_; }
  [[nodiscard]] Graph& graph() const { return module_[graph_]; }
  [[nodiscard]] size_t size() const { return steps_.size(); }
  [[nodiscard]] std::span<const Step> since(size_t mark) const {
    return std::span(steps_).subspan(mark);
  }

  void link(NodeId aside);
  /// Puts `revision`, which has the same results, in a node's place and infers it.
  const Revised& revise(NodeId node, const Node& revision);
  void erase(NodeId node, NodeId last_reader);
  void set_operand(Use use, ValueId value);
  void set_result(NodeId node, uint32_t slot, ValueId value);
  /// Gives data to a value that has no producer.
  void store(ValueId value, BufferId buffer);
  void set_ports(bool are_inputs, std::vector<ValueId> ports);

  void undo(size_t mark);
  void clear() { steps_.clear(); }

 private:
  void exchange(NodeId node, Node& other);

  Module& module_;
  Inference& inference_;
  GraphId graph_;
  std::vector<Step> steps_;
};

/// For `std::visit`.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace shaper
