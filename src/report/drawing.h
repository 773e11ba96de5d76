#pragma once

#include <opencv2/core/mat.hpp>
#include <span>
#include <string>

#include "core/box.h"

namespace boxwright {

struct Mark {
  Box box;  // If it is empty, only the caption is drawn.
  std::string caption;
  cv::Scalar colour;
  bool shows_caption = true;
};

cv::Scalar colour_of(int label);

// Earlier marks lie on top. Lines and text grow with the image.
void draw_marks(cv::Mat& rgb, std::span<const Mark> marks);

}  // namespace boxwright
