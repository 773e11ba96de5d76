#pragma once

#include <span>

#include "data/dataset.h"
#include "metrics/evaluation.h"

namespace boxwright {

constexpr int kCocoDetectionLimit = 100;

// COCO's twelve figures for boxes, equal to pycocotools'. Equal scores rank in the images' order.
// `limit` is how many detections of one class in one image count; AR1, AR10 and AR100 have theirs.
Evaluation evaluate_boxes(std::span<const Image> truth, std::span<const Prediction> predictions,
                          std::span<const Class> classes, int limit = kCocoDetectionLimit);
// The same for masks. An object that has no outline counts as a crowd region that fills its box.
Scores evaluate_masks(Images truth, std::span<const Prediction> predictions,
                      std::span<const Class> classes, int limit = kCocoDetectionLimit);

}  // namespace boxwright
