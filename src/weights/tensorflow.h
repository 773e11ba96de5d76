#pragma once

#include <span>

#include "models/presets.h"

namespace boxwright {

// The Object Detection API's `classification`, `detection` and `full`.
enum class TensorFlowPart : uint8_t { none, backbone, features, all };

// Fills that part of a network from a checkpoint of the TensorFlow Object Detection API. A class's
// outputs are found by its id.
void load_tensorflow_checkpoint(const fs::path& prefix, TensorFlowPart part,
                                const ModelOptions& options, std::span<const Class> classes,
                                const Parameters& parameters);

// The flag that starts such a model from weights that can be had.
std::string other_weights_for(const ModelOptions& options);

// Those that such a part of a checkpoint sets.
Parameters part_of(Parameters parameters, TensorFlowPart part);

}  // namespace boxwright
