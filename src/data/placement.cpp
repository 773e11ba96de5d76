#include "data/placement.h"

#include <cmath>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include "data/canvas.h"

namespace boxwright {
namespace {

// The pixels that are resized, along one side.
struct Stretch {
  cv::Range from;
  cv::Range to;
};

// Moves `start` and `length` to suit the result. Its `to` is empty if the image is out of sight.
Stretch snap(double& start, double& length, int pixels, bool mirrors, cv::Range region) {
  const auto within = [](double value, int low, int high) {
    return static_cast<int>(std::lround(std::clamp<double>(value, low, high)));
  };
  const cv::Range to(within(start, region.start, region.end),
                     within(start + length, region.start, region.end));
  if (to.empty()) return {to, to};
  const int first = within((to.start - start) / length * pixels, 0, pixels - 1);
  const int last = within((to.end - start) / length * pixels, first + 1, pixels);
  const double scale = 1.0 * to.size() / (last - first);
  start = to.start - first * scale;
  length = pixels * scale;
  return {mirrors ? cv::Range(pixels - last, pixels - first) : cv::Range(first, last), to};
}

}  // namespace

Box Placement::placed(const Box& box, Size image) const {
  Box share = box.scaled(1.0 / image.width, 1.0 / image.height);
  if (is_transposed) share = {share.y, share.x, share.height, share.width};
  if (mirrors_x) share.x = 1 - share.right();
  if (mirrors_y) share.y = 1 - share.bottom();
  const Box scaled = share.scaled(place.width, place.height);
  return {place.x + scaled.x, place.y + scaled.y, scaled.width, scaled.height};
}

void Placement::paint(const cv::Mat& image, const cv::Rect& region, cv::Mat& picture) {
  const cv::Mat turned = is_transposed ? cv::Mat(image.t()) : image;
  const Stretch across =
      snap(place.x, place.width, turned.cols, mirrors_x, {region.x, region.x + region.width});
  const Stretch down =
      snap(place.y, place.height, turned.rows, mirrors_y, {region.y, region.y + region.height});
  if (across.to.size() < region.width || down.to.size() < region.height)
    picture(region) = cv::Scalar::all(Canvas::kGrey);
  if (across.to.empty() || down.to.empty()) return;
  cv::Mat target = picture(down.to, across.to);
  cv::resize(turned(down.from, across.from), target, target.size(), 0, 0, cv::INTER_LINEAR);
  if (mirrors_x) cv::flip(target, target, 1);
  if (mirrors_y) cv::flip(target, target, 0);
}

}  // namespace boxwright
