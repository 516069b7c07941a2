#pragma once

// Edits of the inputs and outputs of a graph that nothing calls. They keep signatures and metadata
// true, and need no facts: they are how a user gets past an operator that inference refuses.

#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "passes/metadata/port_descriptions.h"

namespace shaper {

inline std::vector<Signature::Port>& ports_of(Signature& signature, Side side) {
  return side == Side::inputs ? signature.inputs : signature.outputs;
}

/// Under the name that is wanted, or if that is taken, a longer one.
void add_port(Module& module, Signature& signature, Side side, ValueId value,
              std::string_view wanted);
/// As callers know them. A tensor that is returned twice may have a name for each time.
std::vector<std::string_view> port_names(const Module& module, GraphId graph, Side side);

/// Throws BadRequest if another graph calls this one.
void require_uncalled(const Module& module, GraphId graph);

/// Gives a graph other inputs or outputs. Those that stay keep their names in each signature, and
/// a new one goes by its tensor's name.
void set_ports(Module& module, GraphId graph, Side side, const std::vector<ValueId>& ports,
               const Listener& listener);
/// The same in two steps, between which the caller can say what the new ones are akin to.
std::vector<PortHistory> port_histories(const Module& module, GraphId graph, Side side,
                                        const std::vector<ValueId>& now);
void set_ports(Module& module, GraphId graph, Side side, std::span<const PortHistory> histories,
               const Listener& listener);

/// Before `set_ports`, for as many outputs as there are: has the new ones take over the signature
/// names of those that go.
void pass_on_output_names(Module& module, GraphId graph, const std::vector<ValueId>& outputs);

/// Makes the metadata follow an edit that has put other tensors in the places of some of `old`.
void note_changed_ports(Module& module, GraphId graph, Side side, const std::vector<ValueId>& old,
                        const Kinship& kinship, const Listener& listener);

/// Turns an input into a constant. `data` must lie in the module's storage.
void freeze_port(Module& module, ValueRef input, const Dims& dims, Bytes data,
                 const Listener& listener);

}  // namespace shaper
