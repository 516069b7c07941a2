#pragma once

// Which tensors hold the same image as another, or scores for the same classes. A cut or a join
// asks this of its old and new ports, so that their metadata can follow. It needs facts.

#include <optional>
#include <vector>

#include "passes/metadata/port_descriptions.h"

namespace shaper {

/// Whether new ports come before or after the old ones in the flow of data.
enum class Flow : uint8_t { upstream, downstream };

/// Gives each port without a past the nearest of `old` that it is akin to. Inputs are akin if one
/// is computed from the other by conversions, resizing, a change of layout, and arithmetic with a
/// constant for each channel. Outputs are if one is computed from the other class by class along
/// the last axis, or holds places along it. Of `old`, null ones are passed over.
void find_kin(Side side, Flow flow, const Tensors& old, std::span<PortHistory> ports);

/// What the graph does to the numbers of an image while that stays akin to it.
ChannelMap first_arithmetic_on(const Module& module, Tensor image);

/// How many classes there are to choose from, if a tensor holds the numbers of some.
std::optional<Dim> classes_numbered_by(Tensor tensor);

/// For a detector that suppresses boxes itself: the positions of its outputs, in the order of
/// `detection_names`. They come from TFLite_Detection_PostProcess, or are named as the part `yolo`
/// names them.
std::optional<std::array<size_t, 4>> find_detections(const Module& module);

}  // namespace shaper
