#include "data/canvas.h"

#include <opencv2/imgproc.hpp>

#include "data/image_file.h"

namespace boxwright {

Size Canvas::placed_size(Size image) const {
  if (fit == Fit::stretch) return size;
  // In integers, so that an export can do exactly the same.
  const auto side = [](int64_t own, int64_t other, int64_t own_room, int64_t other_room) {
    return static_cast<int>(
        std::clamp<int64_t>((own * other_room + other / 2) / other, 1, own_room));
  };
  return {side(image.width, image.height, size.width, size.height),
          side(image.height, image.width, size.height, size.width)};
}

void Canvas::draw(const cv::Mat& image, cv::Mat& pixels) const {
  const Size placed = placed_size(size_of(image));
  pixels.create(size.height, size.width, CV_8UC3);
  if (placed != size) pixels = cv::Scalar::all(kGrey);
  cv::Mat target = pixels(cv::Rect(0, 0, placed.width, placed.height));
  cv::resize(image, target, target.size(), 0, 0, cv::INTER_LINEAR);
}

Box Canvas::to_image(const Box& box, Size image) const {
  const Size placed = placed_size(image);
  return intersection(
      box.scaled(1.0 * image.width / placed.width, 1.0 * image.height / placed.height),
      box_of(image));
}

}  // namespace boxwright
