#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <opencv2/core/mat.hpp>
#include <span>

#include "data/dataset.h"

namespace boxwright {

// A picture's other images come from among this many that were drawn just before it.
constexpr size_t kRecentImages = 64;

// Decoded training images, each little larger than augmentation can use. It holds the latest, which
// mosaics are about to use again. The rest of it fills up and then keeps what it has: when every
// image is read equally often, evicting gains nothing. What it returns does not depend on whether
// the image was held.
class ImageCache {
 public:
  using SizeRule = std::function<Size(Size)>;

  ImageCache(std::span<const Image> images, SizeRule enough_for, size_t max_bytes);

  // Safe on any thread. The pixels are shared, so leave them unchanged.
  cv::Mat pixels_of(size_t index);

 private:
  void hold(size_t index, const cv::Mat& pixels);

  std::span<const Image> images_;
  SizeRule enough_for_;
  std::mutex mutex_;
  std::vector<cv::Mat> held_;
  size_t room_to_keep_ = 0;
  std::deque<size_t> passing_;
  size_t room_to_pass_ = 0;
};

}  // namespace boxwright
