#pragma once

// What MediaPipe's Tasks have beside LiteRT.

#include <algorithm>

#include "ir/handles.h"

namespace shaper::mediapipe {

inline constexpr std::string_view target_name = "mediapipe";

inline constexpr auto own_operators = std::to_array<std::string_view>(
    {"Convolution2DTransposeBias", "FusedBatchNormV3", "KmeansEmbeddingLookup",
     "Landmarks2TransformMatrix", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "NGramHash",
     "RaggedTensorToTensor", "TFSentencepieceTokenizeOp", "TransformLandmarks",
     "TransformTensorBilinear"});

inline bool is_own_operator(Operator op) {
  return std::ranges::count(own_operators, op.node().custom_name) > 0;
}

}  // namespace shaper::mediapipe
