#pragma once

#include <functional>
#include <mutex>
#include <opencv2/core/mat.hpp>
#include <span>

#include "data/dataset.h"

namespace boxwright {

// Decoded training images, each no larger than augmentation can use. It fills up and then keeps
// what it has: when every image is read equally often, evicting gains nothing. What it returns does
// not depend on whether the image was held.
class ImageCache {
 public:
  using SizeRule = std::function<Size(Size)>;

  ImageCache(std::span<const Image> images, SizeRule enough_for, size_t max_bytes)
      : images_(images),
        enough_for_(std::move(enough_for)),
        bytes_left_(max_bytes),
        held_(images.size()) {}

  // Safe on any thread. The pixels are shared, so leave them unchanged.
  cv::Mat pixels_of(size_t index);

 private:
  std::span<const Image> images_;
  SizeRule enough_for_;
  std::mutex mutex_;
  size_t bytes_left_;
  std::vector<cv::Mat> held_;
};

}  // namespace boxwright
