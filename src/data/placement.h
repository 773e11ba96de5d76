#pragma once

#include <opencv2/core/mat.hpp>

#include "data/outline.h"

namespace boxwright {

// Where an image lies on a training picture, and which way round.
struct Placement {
  Box place;  // Of the whole image, in the picture's pixels.
  bool mirrors_x = false;
  bool mirrors_y = false;
  bool is_transposed = false;  // Before it is mirrored.

  // From an image's pixels to the picture's.
  Box placed(const Box& box, Size image) const;
  // Polygons are filled only once they are in place, and runs stay runs.
  Mask placed(const Outline& outline, Size image, Size picture) const;

  // Fills a region of the picture with the image and the padding. `place` moves by up to a pixel,
  // so that whole pixels are resized, which is several times faster than warping.
  void paint(const cv::Mat& image, const cv::Rect& region, const cv::Scalar& padding,
             cv::Mat& picture);
};

}  // namespace boxwright
