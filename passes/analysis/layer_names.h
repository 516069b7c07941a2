#pragma once

// Converters name a tensor after the layers that it comes from, which tells what an operator was
// before its sizes became numbers:
//
//     torchvision.models.vgg.VGG/torch.nn.modules.pooling.AdaptiveAvgPool2d_avgpool;1
//
// Fused layers are listed with `;` between them.

#include <string>
#include <string_view>

#include "ir/handles.h"

namespace shaper {

/// Whether the innermost name of one of a tensor's layers contains `part`.
bool is_from_layer(Tensor tensor, std::string_view part);
/// By the name of its result or, as that of a graph's output is lost, of its filter.
bool is_from_layer(Operator op, std::string_view part);
/// Likewise for the enclosing layers too.
bool is_within_layer(Operator op, std::string_view part);

/// The innermost name of its first layer, without digits, so that repeated layers share it.
std::string layer_kind(Operator op);

/// Whether the names show that the model was exported from PyTorch.
bool is_from_pytorch(const Module& module);

}  // namespace shaper
