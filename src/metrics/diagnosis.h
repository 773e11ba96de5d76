#pragma once

#include <span>

#include "data/dataset.h"

namespace boxwright {

constexpr int kNothing = -1;  // In place of a label: background, or no detection.

// An object and the detection that answers it. One of them may be missing.
struct Pairing {
  int truth = kNothing;
  int predicted = kNothing;
  Box truth_box;
  Box predicted_box;
  double score = 0;
  Mask predicted_mask;

  bool is_right() const { return truth == predicted; }
};

struct ImagePairings {
  size_t image = 0;
  std::vector<Pairing> pairings;
};

// Where a model goes wrong.
struct Diagnosis {
  std::map<std::pair<int, int>, size_t> confusion;  // By the true and the predicted label.
  std::vector<ImagePairings> worst;                 // The few with most mistakes, worst first.
};

// Detections count from the threshold up, and answer an object at an IoU of 0.5.
Diagnosis diagnose(Task task, std::span<const Image> truth, std::span<const Prediction> predictions,
                   double threshold);

}  // namespace boxwright
