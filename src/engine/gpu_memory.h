#pragma once

#include "models/presets.h"

namespace boxwright {

// For a GPU that ran out of memory on a step of such parts. Tries ever fewer of the images, and
// throws with a batch size that fits. It spoils the network's statistics.
[[noreturn]] void refuse_as_too_large(const Network& network, std::span<const Batch> parts,
                                      at::ScalarType precision);

}  // namespace boxwright
