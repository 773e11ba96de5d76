#include "data/canvas.h"

#include <cmath>
#include <opencv2/imgproc.hpp>

#include "data/image_file.h"

namespace boxwright {

Size Canvas::placed_size(Size image) const {
  if (fit == Fit::stretch) return size;
  const double scale = std::min(1.0 * size.width / image.width, 1.0 * size.height / image.height);
  const auto scaled = [scale](int side) {
    return std::max(static_cast<int>(std::lround(side * scale)), 1);
  };
  return {scaled(image.width), scaled(image.height)};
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
