#pragma once

// A recurrent operator as plain operators, with its state in the open.

#include "passes/edit/patch.h"
#include "passes/edit/recurrent/network.h"

namespace shaper::recurrent {

enum class Steps : uint8_t {
  unrolled,
  /// A long sequence, or one of a dynamic length, becomes a WHILE for each direction. That needs
  /// `reserve_loops`, and a required patch.
  looped_if_long,
};

/// Reserves as many loops as `decompose` can make in the module.
void reserve_loops(Module& module);

/// Replaces the operator. `states` are FLOAT32 matrices of `state_dims`, in the order of
/// `Network::states`; one that is null, or left out, is zero. Returns those after the last step.
Tensors decompose(Patch& patch, const Network& network, Steps form, Tensors states = {});

}  // namespace shaper::recurrent
