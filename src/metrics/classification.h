#pragma once

#include <span>

#include "data/dataset.h"
#include "metrics/evaluation.h"

namespace boxwright {

// Top-1 and top-5 accuracy. Of equal probabilities, the earlier class ranks higher.
Evaluation evaluate_labels(std::span<const Image> truth, std::span<const Prediction> predictions,
                           std::span<const Class> classes);

}  // namespace boxwright
