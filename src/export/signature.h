#pragma once

// The names in an exported file. docs/export.md describes them.

namespace boxwright::exporting {

constexpr const char* kInput = "input_tensor";
constexpr const char* kBoxes = "detection_boxes";
constexpr const char* kScores = "detection_scores";
constexpr const char* kClasses = "detection_classes";
constexpr const char* kCount = "num_detections";
constexpr const char* kMasks = "detection_masks";
constexpr const char* kProbabilities = "probabilities";

constexpr const char* kRawInput = "images";
constexpr const char* kRawBoxes = "boxes";
constexpr const char* kRawScores = "scores";

// Keys of the metadata, beside those of a model file.
constexpr const char* kFormKey = "form";
constexpr const char* kRawForm = "raw";
constexpr const char* kSuppressionKey = "nms";

}  // namespace boxwright::exporting
