#include "data/outline.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "data/image_header.h"

namespace boxwright {
namespace {

double radians(double degrees) { return degrees * std::numbers::pi / 180; }

// From points in -1..1.
Outline turned_in(const Box& box, double angle, Polygon points) {
  const double cosine = std::cos(radians(angle));
  const double sine = std::sin(radians(angle));
  for (size_t i = 0; i < points.size(); i += 2) {
    const double x = points[i] * box.width / 2;
    const double y = points[i + 1] * box.height / 2;
    points[i] = box.x + box.width / 2 + x * cosine - y * sine;
    points[i + 1] = box.y + box.height / 2 + x * sine + y * cosine;
  }
  return {{std::move(points)}};
}

}  // namespace

Patch Patch::cropped() const {
  const Box box = mask.bounds();
  const cv::Rect part = cv::Rect2d(box.x, box.y, box.width, box.height);
  return {mask.placed(-part.x, -part.y, {part.width, part.height}), /*is_whole=*/false,
          left + part.x, top + part.y};
}

Outline Outline::of_box(const Box& box, double angle) {
  return turned_in(box, angle, {-1, -1, 1, -1, 1, 1, -1, 1});
}

Outline Outline::of_ellipse(const Box& box, double angle) {
  constexpr int kCorners = 64;
  const double across = box.width * std::cos(radians(angle));
  const double down = box.height * std::cos(radians(angle));
  const double sine = std::sin(radians(angle));
  // The four outermost points are among the corners, so that the polygon has the ellipse's box.
  std::vector<double> turns{std::atan2(-box.height * sine, across),
                            std::atan2(down, box.width * sine)};
  turns.insert(turns.end(), {turns[0] + std::numbers::pi, turns[1] + std::numbers::pi});
  for (double& turn : turns) turn = std::fmod(turn + 2 * std::numbers::pi, 2 * std::numbers::pi);
  for (int i = 0; i < kCorners; ++i) turns.push_back(radians(360 * (i + 0.5) / kCorners));
  std::ranges::sort(turns);
  Polygon points;
  for (const double turn : turns) points.insert(points.end(), {std::cos(turn), std::sin(turn)});
  return turned_in(box, angle, std::move(points));
}

Outline Outline::of_patch(const Mask& mask, double left, double top) {
  const auto pixel = [](double value) { return static_cast<int>(std::clamp(value, -1e9, 1e9)); };
  return {{}, {{mask, /*is_whole=*/false, pixel(left), pixel(top)}}};
}

std::shared_ptr<const Outline> Outline::of_mask(Mask mask) {
  auto outline = std::make_shared<Outline>();
  outline->patches.push_back({std::move(mask)});
  return outline;
}

void Outline::add(const Outline& other) {
  polygons.insert(polygons.end(), other.polygons.begin(), other.polygons.end());
  patches.insert(patches.end(), other.patches.begin(), other.patches.end());
}

Box Outline::bounds() const {
  std::optional<Box> whole;
  const auto include = [&](const Box& part) { whole = enclosing(whole.value_or(part), part); };
  for (const Polygon& polygon : polygons) include(bounds_of(polygon));
  for (const Patch& patch : patches) {
    const Box part = patch.mask.bounds();
    if (!part.empty()) include({part.x + patch.left, part.y + patch.top, part.width, part.height});
  }
  return whole.value_or(Box());
}

Mask Outline::mask(Size image) const {
  Mask whole{image};
  for (const Polygon& polygon : polygons) whole.unite(Mask::from_polygon(polygon, image));
  for (const Patch& patch : patches) whole.unite(patch.mask.placed(patch.left, patch.top, image));
  return whole;
}

std::vector<Polygon> Outline::as_polygons() const {
  std::vector<Polygon> all = polygons;
  for (const Patch& patch : patches) {
    // Contours pass through pixels' centres. Those of the pixels' corners pass along their edges.
    if (patch.mask.empty()) continue;
    const auto [part, is_whole, left, top] = patch.cropped();
    cv::Mat corners;
    cv::copyMakeBorder(pixels_of(part), corners, 0, 1, 0, 1, cv::BORDER_CONSTANT, 0);
    cv::dilate(corners, corners, cv::Mat::ones(2, 2, CV_8U), {1, 1});
    std::vector<std::vector<cv::Point>> contours;
    cv::findContours(corners, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE, {left, top});
    for (const auto& contour : contours) {
      Polygon& polygon = all.emplace_back();
      for (const cv::Point& at : contour) polygon.insert(polygon.end(), {1.0 * at.x, 1.0 * at.y});
    }
  }
  return all;
}

bool is_mostly_outlined(const Images& images) {
  constexpr size_t kSampledImages = 500;
  size_t objects = 0;
  size_t outlined = 0;
  for (size_t i = 0; i < images.size(); i += 1 + images.size() / kSampledImages) {
    for (const Object& object : images[i].objects) {
      if (object.crowd) continue;
      ++objects;
      if (!object.outline) continue;
      const Mask mask = object.outline->mask(images[i].size);
      outlined += mask.area() < mask.bounds().area() ? 1 : 0;
    }
  }
  return 2 * outlined > objects;
}

cv::Mat pixels_of(const Mask& mask) {
  const cv::Mat columns = cv::Mat::zeros(mask.size.width, mask.size.height, CV_8U);
  for (const auto [begin, end] : mask.runs) std::fill(columns.data + begin, columns.data + end, 1);
  return columns.t();
}

Mask mask_of(const cv::Mat& pixels) {
  const cv::Mat columns = pixels.t();
  const uint8_t* const first = columns.data;
  const uint8_t* const last = first + columns.total();
  Mask mask{{pixels.cols, pixels.rows}};
  for (const uint8_t* end = first; end != last;) {
    const uint8_t* begin = std::find_if(end, last, [](uint8_t level) { return level != 0; });
    end = std::find(begin, last, 0);
    mask.append(begin - first, end - first);
  }
  return mask;
}

std::optional<Mask> decode_mask(std::string_view png) {
  const std::optional<ImageHeader> header = parse_image_header(png);
  if (!header || box_of(header->stored).area() > kMostPixels) return std::nullopt;
  const cv::Mat pixels =
      cv::imdecode(std::vector<uint8_t>(png.begin(), png.end()), cv::IMREAD_ANYDEPTH);
  return pixels.empty() ? std::nullopt : std::optional(mask_of(pixels != 0));
}

}  // namespace boxwright
