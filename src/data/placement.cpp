#include "data/placement.h"

#include <cmath>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <ranges>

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

// Stretches a mask over a box of the picture. Each pixel takes the nearest one's value.
Mask resized(const Mask& mask, const Box& box, const Placement& placement, Size picture) {
  const std::vector<Mask::Stretch> stretches = mask.stretches();
  const auto [width, height] = mask.size;
  const auto y_of = [&](int row) { return box.y + box.height * row / height; };
  Mask result{picture};
  for (int x = first_pixel_from(box.x, picture.width);
       x < first_pixel_from(box.right(), picture.width); ++x) {
    const int column = std::min(static_cast<int>((x + 0.5 - box.x) / box.width * width), width - 1);
    const auto found = std::ranges::equal_range(
        stretches, placement.mirrors_x ? width - 1 - column : column, {}, &Mask::Stretch::x);
    if (placement.mirrors_y) {
      for (const Mask::Stretch& one : std::views::reverse(found))
        result.append_between(x, y_of(height - one.bottom), y_of(height - one.top));
    } else {
      for (const Mask::Stretch& one : found)
        result.append_between(x, y_of(one.top), y_of(one.bottom));
    }
  }
  return result;
}

}  // namespace

Mask Placement::placed(const Outline& outline, Size image, Size picture) const {
  Mask whole{picture};
  for (Polygon polygon : outline.polygons) {
    for (size_t i = 0; i + 1 < polygon.size(); i += 2) {
      const Box point = placed({polygon[i], polygon[i + 1], 0, 0}, image);
      std::tie(polygon[i], polygon[i + 1]) = std::pair(point.x, point.y);
    }
    whole.unite(Mask::from_polygon(polygon, picture));
  }
  for (const Patch& patch : outline.patches) {
    if (patch.mask.empty()) continue;
    const auto [part, is_whole, left, top] = patch.cropped();
    const Box box = Box::from_corners(left, top, left + part.size.width, top + part.size.height);
    whole.unite(resized(is_transposed ? mask_of(pixels_of(part).t()) : part, placed(box, image),
                        *this, picture));
  }
  return whole;
}

Box Placement::placed(const Box& box, Size image) const {
  Box share = box.scaled(1.0 / image.width, 1.0 / image.height);
  if (is_transposed) share = {share.y, share.x, share.height, share.width};
  if (mirrors_x) share.x = 1 - share.right();
  if (mirrors_y) share.y = 1 - share.bottom();
  const Box scaled = share.scaled(place.width, place.height);
  return {place.x + scaled.x, place.y + scaled.y, scaled.width, scaled.height};
}

void Placement::paint(const cv::Mat& image, const cv::Rect& region, const cv::Scalar& padding,
                      cv::Mat& picture) {
  const cv::Mat turned = is_transposed ? cv::Mat(image.t()) : image;
  const Stretch across =
      snap(place.x, place.width, turned.cols, mirrors_x, {region.x, region.x + region.width});
  const Stretch down =
      snap(place.y, place.height, turned.rows, mirrors_y, {region.y, region.y + region.height});
  if (across.to.size() < region.width || down.to.size() < region.height) picture(region) = padding;
  if (across.to.empty() || down.to.empty()) return;
  cv::Mat target = picture(down.to, across.to);
  cv::resize(turned(down.from, across.from), target, target.size(), 0, 0, cv::INTER_LINEAR);
  if (mirrors_x) cv::flip(target, target, 1);
  if (mirrors_y) cv::flip(target, target, 0);
}

}  // namespace boxwright
