#pragma once

#include <span>

#include "data/dataset.h"
#include "metrics/evaluation.h"

namespace boxwright {

// Adds Pascal VOC's AP at an IoU of 0.5, overall and for each class: `VOC` over all points, and
// `VOC07` over eleven. Difficult objects and crowds count neither way.
void add_voc_figures(std::span<const Image> truth, std::span<const Prediction> predictions,
                     Evaluation& evaluation);

}  // namespace boxwright
