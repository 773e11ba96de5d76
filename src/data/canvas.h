#pragma once

#include <array>
#include <opencv2/core/mat.hpp>
#include <optional>

#include "core/box.h"

namespace boxwright {

// A canvas's sides are usually multiples of this, the stride of a backbone's last map.
constexpr int kSizeStep = 32;
int rounded_up_side(double pixels, int step = kSizeStep);

// The fixed-size picture that a network sees, and how an image is put on it. This is the one
// definition of preprocessing; a model file stores it.
struct Canvas {
  // A letterbox keeps the image's shape, at the top left, and fills the rest with the padding.
  enum class Fit : uint8_t { letterbox, stretch };

  static constexpr uint8_t kGrey = 114;

  Size size;
  Fit fit = Fit::letterbox;
  // If given, a letterbox fits a landscape image within these, and not within its whole size. For a
  // portrait image, the bounds and the size are both turned.
  std::optional<Size> bounds;
  std::array<uint8_t, 3> padding{kGrey, kGrey, kGrey};

  cv::Scalar padding_colour() const {
    return {1.0 * padding[0], 1.0 * padding[1], 1.0 * padding[2]};
  }
  // The size of an image's canvas, and the size that the image takes up on it.
  Size size_for(Size image) const { return bounds && image.is_portrait() ? size.turned() : size; }
  Size placed_size(Size image) const;
  // Resizes bilinearly, as ONNX's Resize does, into 8-bit RGB.
  void draw(const cv::Mat& image, cv::Mat& pixels) const;
  // From the canvas's pixels to the image's, clipped to it.
  Box to_image(const Box& box, Size image) const;
};

}  // namespace boxwright
