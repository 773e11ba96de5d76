#include "data/image_cache.h"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include <utility>
#include "data/image_file.h"

namespace boxwright {
namespace {

// An image with fewer pixels to spare than this is not worth the time that shrinking takes.
constexpr double kSlack = 1.3;

size_t bytes_of(const cv::Mat& pixels) { return pixels.total() * pixels.elemSize(); }

}  // namespace

ImageCache::ImageCache(std::span<const Image> images, SizeRule enough_for, size_t max_bytes)
    : images_(images), enough_for_(std::move(enough_for)), held_(images.size()) {
  size_t total = 0;
  for (const Image& image : images)
    total += 3 * static_cast<size_t>(kSlack * std::min(box_of(image.size).area(),
                                                       box_of(enough_for_(image.size)).area()));
  // Threads work on several batches at once, so more pass through than one picture looks back.
  if (total > max_bytes)
    room_to_pass_ = std::min(max_bytes, total / images.size() * 4 * kRecentImages);
  room_to_keep_ = max_bytes - room_to_pass_;
}

cv::Mat ImageCache::pixels_of(size_t index) {
  if (const std::scoped_lock lock(mutex_); !held_[index].empty()) return held_[index];

  const Size enough = enough_for_(images_[index].size);
  cv::Mat pixels = decode_image(images_[index].file, enough);
  if (!box_of(enough).empty() && box_of(size_of(pixels)).area() > kSlack * box_of(enough).area()) {
    cv::resize(pixels, pixels, {enough.width, enough.height}, 0, 0, cv::INTER_LINEAR);
  }
  hold(index, pixels);
  return pixels;
}

void ImageCache::hold(size_t index, const cv::Mat& pixels) {
  const size_t bytes = bytes_of(pixels);
  const std::scoped_lock lock(mutex_);
  if (!held_[index].empty()) return;
  if (bytes <= room_to_keep_) {
    room_to_keep_ -= bytes;
  } else {
    for (; bytes > room_to_pass_ && !passing_.empty(); passing_.pop_front())
      room_to_pass_ += bytes_of(std::exchange(held_[passing_.front()], {}));
    if (bytes > room_to_pass_) return;
    room_to_pass_ -= bytes;
    passing_.push_back(index);
  }
  held_[index] = pixels;
}

}  // namespace boxwright
