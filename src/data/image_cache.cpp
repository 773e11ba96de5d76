#include "data/image_cache.h"

#include <opencv2/imgproc.hpp>

#include "data/image_file.h"

namespace boxwright {

cv::Mat ImageCache::pixels_of(size_t index) {
  if (const std::scoped_lock lock(mutex_); !held_[index].empty()) return held_[index];

  const Size enough = enough_for_(images_[index].size);
  cv::Mat pixels = decode_image(images_[index].file, enough);
  if (pixels.cols > enough.width && pixels.rows > enough.height) {
    cv::resize(pixels, pixels, {enough.width, enough.height}, 0, 0, cv::INTER_LINEAR);
  }

  const size_t bytes = pixels.total() * pixels.elemSize();
  const std::scoped_lock lock(mutex_);
  if (held_[index].empty() && bytes <= bytes_left_) {
    held_[index] = pixels;
    bytes_left_ -= bytes;
  }
  return pixels;
}

}  // namespace boxwright
