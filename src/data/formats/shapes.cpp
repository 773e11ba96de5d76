#include "data/formats/shapes.h"

#include <cmath>
#include <numbers>

namespace boxwright {
namespace {

template <class Combine>
Box turned(const Box& box, double angle, const Combine& combine) {
  if (angle == 0) return box;
  const double cosine = std::abs(std::cos(angle * std::numbers::pi / 180));
  const double sine = std::abs(std::sin(angle * std::numbers::pi / 180));
  const double width = combine(box.width * cosine, box.height * sine);
  const double height = combine(box.width * sine, box.height * cosine);
  return {box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width, height};
}

}  // namespace

Box bounds_of_points(std::span<const double> points) {
  if (points.size() < 2) return {};
  Box bounds{points[0], points[1], 0, 0};
  for (size_t i = 2; i + 1 < points.size(); i += 2)
    bounds = enclosing(bounds, {points[i], points[i + 1], 0, 0});
  return bounds;
}

Box bounds_of_turned_box(const Box& box, double angle) {
  return turned(box, angle, [](double a, double b) { return a + b; });
}

Box bounds_of_ellipse(const Box& box, double angle) {
  return turned(box, angle, [](double a, double b) { return std::hypot(a, b); });
}

Box bounds_of_runs(std::span<const int64_t> runs, int64_t height) {
  const auto rows = static_cast<double>(height);
  std::vector<double> corners;
  double start = 0;
  for (size_t i = 0; i < runs.size() && height > 0; start += static_cast<double>(runs[i++])) {
    if (i % 2 == 0 || runs[i] <= 0) continue;
    const double last = start + static_cast<double>(runs[i]) - 1;
    const double left = std::floor(start / rows);
    const double right = std::floor(last / rows);
    const bool wraps = left < right;
    corners.insert(corners.end(), {left, wraps ? 0 : start - left * rows, right + 1,
                                   wraps ? rows : last - right * rows + 1});
  }
  return bounds_of_points(corners);
}

// Each character holds five bits of a signed number, low bits first, and a bit that says whether
// more follow. From the fourth on, a number is the change from the run before the last.
std::optional<std::vector<int64_t>> decompress_runs(std::string_view text) {
  constexpr int64_t kLongestRun = int64_t{1} << 40U;
  std::vector<int64_t> runs;
  int64_t value = 0;
  int64_t place = 1;
  for (const char character : text) {
    const int digit = character - '0';
    if (digit < 0 || digit >= 64 || place > kLongestRun) return std::nullopt;
    value += digit % 32 * place;
    place *= 32;
    if (digit >= 32) continue;
    if (digit >= 16) value -= place;
    if (runs.size() > 2) value += runs[runs.size() - 2];
    if (value < 0 || value > kLongestRun) return std::nullopt;
    runs.push_back(value);
    value = 0;
    place = 1;
  }
  return place == 1 ? std::optional(runs) : std::nullopt;
}

}  // namespace boxwright
