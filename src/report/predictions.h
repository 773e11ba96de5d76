#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "engine/predictor.h"

namespace boxwright {

// What `predict` reports of one image: a detector's detections over the threshold, or a
// classifier's likeliest classes, which have no boxes.
struct Findings {
  Task task = Task::detection;
  std::span<const Class> classes;
  std::vector<Detection> items;  // Best first.

  Findings(const Prediction& prediction, Task model_task, std::span<const Class> model_classes,
           double threshold);

  std::string as_json_line(const Subject& subject) const;
  std::string as_text_line(const Subject& subject) const;
  void draw_on(cv::Mat& image) const;
};

}  // namespace boxwright
