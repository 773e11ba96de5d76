#pragma once

#include <opencv2/core/mat.hpp>
#include <span>
#include <string>

#include "core/mask.h"

namespace boxwright {

struct Mark {
  Box box;  // If it is empty, only the caption is drawn.
  std::string caption;
  cv::Scalar colour;
  bool shows_caption = true;
  Mask mask;  // Of the picture's size, if it has one.
};

cv::Scalar colour_of(int label);

// Tints each mask, and draws its edge.
void draw_masks(cv::Mat& rgb, std::span<const Mark> marks);
// Masks, boxes and captions. Earlier marks lie on top. Lines and text grow with the image.
void draw_marks(cv::Mat& rgb, std::span<const Mark> marks);

}  // namespace boxwright
