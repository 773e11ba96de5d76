#pragma once

#include <array>
#include <opencv2/core/mat.hpp>

#include "core/box.h"

namespace boxwright {

// The fixed-size picture that a network sees, and how an image is put on it. This is the one
// definition of preprocessing; a model file stores it.
struct Canvas {
  // A letterbox keeps the image's shape, at the top left, and fills the rest with grey.
  enum class Fit : uint8_t { letterbox, stretch };

  static constexpr uint8_t kGrey = 114;

  Size size;
  Fit fit = Fit::letterbox;

  // The size that an image takes up.
  Size placed_size(Size image) const;
  // Resizes bilinearly, as ONNX's Resize does, into 8-bit RGB of this size.
  void draw(const cv::Mat& image, cv::Mat& pixels) const;
  // From the canvas's pixels to the image's, clipped to it.
  Box to_image(const Box& box, Size image) const;
};

}  // namespace boxwright
