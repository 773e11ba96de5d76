#pragma once

#include <functional>

#include "engine/model_file.h"

namespace boxwright {

// Hands over the averaged model of each of a run's checkpoints as it appears, until the run has
// finished or none has come for so many seconds. It only reads, and the run need not exist yet.
void watch_checkpoints(const fs::path& run, double timeout,
                       const std::function<void(int64_t step, const TrainedModel&)>& receive);

// The same for a folder that TensorFlow writes to. Only its latest checkpoint counts.
void watch_tensorflow_checkpoints(
    const fs::path& folder, double timeout,
    const std::function<void(int64_t number, const fs::path& prefix)>& receive);

}  // namespace boxwright
