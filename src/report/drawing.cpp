#include "report/drawing.h"

#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>
#include <ranges>

#include "data/outline.h"

namespace boxwright {
namespace {

void draw_caption(cv::Mat& rgb, const Mark& mark, int text_height) {
  thread_local cv::FontFace font("sans");
  constexpr int kWeight = 500;
  const cv::Rect text = cv::getTextSize({}, mark.caption, {}, font, text_height, kWeight);
  const int margin = text_height / 4;
  cv::Rect plate(0, 0, text.width + 2 * margin, text_height + margin);
  plate.x = std::max(std::min(static_cast<int>(mark.box.x), rgb.cols - plate.width), 0);
  plate.y = std::max(static_cast<int>(mark.box.y) - plate.height, 0);
  cv::rectangle(rgb, plate, mark.colour, cv::FILLED);
  cv::putText(rgb, mark.caption, {plate.x + margin, plate.br().y - margin}, cv::Scalar::all(0),
              font, text_height, kWeight);
}

}  // namespace

// Steps of the golden angle keep neighbouring classes' hues far apart. All are light enough to
// carry black text.
cv::Scalar colour_of(int label) {
  const auto channel = [label](double phase) {
    return 170 + 85 * std::cos(2 * std::numbers::pi * (label / std::numbers::phi + 0.35 - phase));
  };
  return {channel(0), channel(1.0 / 3), channel(2.0 / 3)};
}

void draw_masks(cv::Mat& rgb, std::span<const Mark> marks) {
  constexpr double kTint = 0.35;
  for (const Mark& mark : std::views::reverse(marks)) {
    if (mark.mask.empty()) continue;
    const auto [part, is_whole, left, top] = Patch{mark.mask}.cropped();
    const cv::Mat is_on = pixels_of(part);
    const cv::Mat under = rgb(cv::Rect({left, top}, is_on.size()));
    cv::Mat(under * (1 - kTint) + mark.colour * kTint).copyTo(under, is_on);
    std::vector<std::vector<cv::Point>> edges;
    cv::findContours(is_on, edges, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE, {left, top});
    cv::polylines(rgb, edges, /*isClosed=*/true, mark.colour,
                  std::max(rgb.cols, rgb.rows) / 800 + 1);
  }
}

void draw_marks(cv::Mat& rgb, std::span<const Mark> marks) {
  const int side = std::max(rgb.cols, rgb.rows);
  draw_masks(rgb, marks);
  for (const Mark& mark : std::views::reverse(marks)) {
    const Box& box = mark.box;
    if (box.empty()) continue;
    cv::rectangle(rgb, cv::Rect2d(box.x, box.y, box.width, box.height), mark.colour,
                  std::max(side / 400, 1) + 1);
  }
  for (const Mark& mark : std::views::reverse(marks)) {
    if (mark.shows_caption) draw_caption(rgb, mark, std::max(side / 60, 11));
  }
}

}  // namespace boxwright
