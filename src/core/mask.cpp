#include "core/mask.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace boxwright {
namespace {

// pycocotools traces a polygon on a grid that is this much finer than the pixels.
constexpr int kFineness = 5;

struct FinePoint {
  int x = 0;
  int y = 0;
};

// Truncates, as pycocotools does, so a negative value goes up.
int nearest(double value) { return static_cast<int>(std::trunc(value + 0.5)); }

// Where an edge crosses the middle of a column, the pixels from there on change from off to on or
// back.
void add_crossings(FinePoint from, FinePoint to, Size size, std::vector<uint32_t>& changes) {
  const bool is_shallow = std::abs(to.x - from.x) >= std::abs(to.y - from.y);
  if (is_shallow ? from.x > to.x : from.y > to.y) std::swap(from, to);
  const int steps = is_shallow ? to.x - from.x : to.y - from.y;
  if (steps == 0) return;
  const double slope = static_cast<double>(is_shallow ? to.y - from.y : to.x - from.x) / steps;
  const auto point_at = [&](int step) {
    return is_shallow ? FinePoint{from.x + step, nearest(from.y + slope * step)}
                      : FinePoint{nearest(from.x + slope * step), from.y + step};
  };
  const int start = point_at(0).x;
  const int end = point_at(steps).x;
  const int least = std::max(std::min(start, end), 0);
  for (int column = (least + kFineness / 2) / kFineness; column < size.width; ++column) {
    const int left = column * kFineness + kFineness / 2;
    if (left >= std::max(start, end)) break;
    const auto has_crossed = [&](int step) { return (point_at(step).x > left) != (start > left); };
    // The line gives the step, but for rounding.
    int step = std::clamp(nearest((left + 0.5 - from.x) / (is_shallow ? 1 : slope)), 1, steps);
    while (!has_crossed(step)) ++step;
    while (has_crossed(step - 1)) --step;
    const int top = std::min(point_at(step - 1).y, point_at(step).y);
    const double row = std::ceil((top + 0.5) / kFineness - 0.5);
    changes.push_back(static_cast<uint32_t>(column) * size.height +
                      static_cast<uint32_t>(std::clamp<double>(row, 0, size.height)));
  }
}

// How much of the way from one probability to the next lies before it reaches a half.
double crossing(double from, double to) { return (0.5 - from) / (to - from); }

}  // namespace

std::optional<Mask> Mask::from_lengths(Size size, std::span<const int64_t> lengths) {
  const int64_t pixels = int64_t{size.width} * size.height;
  if (box_of(size).empty() || pixels > std::numeric_limits<int32_t>::max()) return std::nullopt;
  Mask mask{size};
  mask.runs.reserve(lengths.size() / 2);
  int64_t start = 0;
  for (bool is_on = false; const int64_t length : lengths) {
    if (length < 0 || length > pixels - start) return std::nullopt;
    if (is_on) mask.append(start, start + length);
    start += length;
    is_on = !is_on;
  }
  return mask;
}

Mask Mask::from_polygon(const Polygon& polygon, Size size) {
  // A corner this far out is a mistake, and might overflow.
  const double reach = 4.0 * std::max(size.width, size.height);
  const auto corner = [&](size_t index) {
    const auto fine = [&](double value) {
      return nearest(kFineness * std::clamp(value, -reach, reach));
    };
    return FinePoint{fine(polygon[2 * index]), fine(polygon[2 * index + 1])};
  };
  std::vector<uint32_t> changes;
  const size_t corners = polygon.size() / 2;
  for (size_t i = 0; i < corners; ++i)
    add_crossings(corner(i), corner((i + 1) % corners), size, changes);
  std::ranges::sort(changes);
  changes.push_back(static_cast<uint32_t>(size.width) * size.height);
  Mask mask{size};
  mask.runs.reserve(changes.size() / 2);
  for (size_t i = 0; i + 1 < changes.size(); i += 2) mask.append(changes[i], changes[i + 1]);
  return mask;
}

Mask Mask::from_grid(std::span<const float> probabilities, const Box& box, Size size) {
  const auto side = static_cast<size_t>(std::lround(std::sqrt(probabilities.size())));
  const auto cells = static_cast<double>(side);
  Mask mask{size};
  for (int x = first_pixel_from(box.x, size.width); x < first_pixel_from(box.right(), size.width);
       ++x) {
    const double across = std::clamp((x + 0.5 - box.x) / box.width * cells - 0.5, 0.0, cells - 1);
    const auto left = static_cast<size_t>(across);
    const auto value_at = [&](size_t row) {
      const std::span<const float> line = probabilities.subspan(row * side, side);
      return line[left] +
             (line[std::min(left + 1, side - 1)] - line[left]) * (across - std::floor(across));
    };
    double top = box.y;
    double above = value_at(0);
    for (size_t row = 1; row < side; ++row) {
      const double below = value_at(row);
      if ((above >= 0.5) != (below >= 0.5)) {
        const double y =
            box.y + (static_cast<double>(row) - 0.5 + crossing(above, below)) / cells * box.height;
        if (above >= 0.5) mask.append_between(x, top, y);
        top = y;
      }
      above = below;
    }
    if (above >= 0.5) mask.append_between(x, top, box.bottom());
  }
  return mask;
}

void Mask::append_between(int x, double top, double bottom) {
  const uint32_t column = static_cast<uint32_t>(x) * size.height;
  append(column + first_pixel_from(top, size.height),
         column + first_pixel_from(bottom, size.height));
}

void Mask::append(uint32_t begin, uint32_t end) {
  if (begin >= end) return;
  if (runs.empty() || begin > runs.back().end) runs.push_back({begin, end});
  runs.back().end = std::max(runs.back().end, end);
}

void Mask::unite(const Mask& other) {
  std::vector<Run> all;
  all.reserve(runs.size() + other.runs.size());
  std::ranges::merge(runs, other.runs, std::back_inserter(all), {}, &Run::begin, &Run::begin);
  runs.clear();
  runs.reserve(all.size());
  for (const auto [begin, end] : all) append(begin, end);
}

Mask Mask::placed(int left, int top, Size image) const {
  Mask moved{image};
  for (const auto [x, first, last] : stretches()) {
    if (x + left >= 0 && x + left < image.width)
      moved.append_between(x + left, 1.0 * first + top, 1.0 * last + top);
  }
  return moved;
}

std::vector<int64_t> Mask::lengths() const {
  std::vector<int64_t> all;
  int64_t start = 0;
  for (const auto [begin, end] : runs) {
    all.insert(all.end(), {begin - start, end - begin});
    start = end;
  }
  if (const int64_t rest = int64_t{size.width} * size.height - start; rest > 0) all.push_back(rest);
  return all;
}

std::vector<Mask::Stretch> Mask::stretches() const {
  const int64_t height = size.height;
  std::vector<Stretch> all;
  all.reserve(runs.size());
  for (const auto [begin, end] : runs) {
    for (int64_t x = begin / height; x * height < end; ++x) {
      all.push_back({static_cast<int32_t>(x),
                     static_cast<int32_t>(std::max<int64_t>(begin - x * height, 0)),
                     static_cast<int32_t>(std::min(end - x * height, height))});
    }
  }
  return all;
}

double Mask::area_shared_with(const Mask& other) const {
  if (empty() || other.empty() || runs.back().end <= other.runs[0].begin ||
      other.runs.back().end <= runs[0].begin)
    return 0;
  int64_t sum = 0;
  for (auto own = runs.begin(), rival = other.runs.begin();
       own != runs.end() && rival != other.runs.end(); ++(own->end < rival->end ? own : rival))
    sum += std::max<int64_t>(
        int64_t{std::min(own->end, rival->end)} - std::max(own->begin, rival->begin), 0);
  return static_cast<double>(sum);
}

double Mask::area() const {
  uint32_t sum = 0;
  for (const auto [begin, end] : runs) sum += end - begin;
  return sum;
}

Box Mask::bounds() const {
  std::optional<Box> whole;
  for (const auto [x, top, bottom] : stretches()) {
    const Box part = Box::from_corners(x, top, x + 1, bottom);
    whole = enclosing(whole.value_or(part), part);
  }
  return whole.value_or(Box());
}

int first_pixel_from(double place, int count) {
  return place > 0 ? static_cast<int>(std::min<double>(std::ceil(place - 0.5), count)) : 0;
}

// Each character holds five bits of a signed number, low bits first, and a bit that says whether
// more follow. From the fourth on, a number is the change from the length before the last.
std::string compress_lengths(std::span<const int64_t> lengths) {
  std::string text;
  for (size_t i = 0; i < lengths.size(); ++i) {
    int64_t value = lengths[i] - (i > 2 ? lengths[i - 2] : 0);
    for (bool has_more = true; has_more;) {
      const int64_t digit = (value % 32 + 32) % 32;
      value = (value - digit) / 32;
      has_more = value != (digit >= 16 ? -1 : 0);
      text += static_cast<char>('0' + digit + (has_more ? 32 : 0));
    }
  }
  return text;
}

std::optional<std::vector<int64_t>> decompress_lengths(std::string_view text) {
  constexpr int64_t kLongestRun = int64_t{1} << 40U;
  std::vector<int64_t> lengths(text.size());
  size_t count = 0;
  int64_t value = 0;
  int64_t place = 1;
  for (const char character : text) {
    const unsigned digit = character - '0';
    if (digit >= 64 || place > kLongestRun) return std::nullopt;
    value += digit % 32 * place;
    place *= 32;
    if (digit >= 32) continue;
    value -= digit / 16 * place;  // The sign, without a branch that would be hard to predict.
    if (count > 2) value += lengths[count - 2];
    if (value < 0 || value > kLongestRun) return std::nullopt;
    lengths[count++] = std::exchange(value, 0);
    place = 1;
  }
  lengths.resize(count);
  return place == 1 ? std::optional(std::move(lengths)) : std::nullopt;
}

Box bounds_of(std::span<const double> points) {
  if (points.size() < 2) return {};
  Box bounds{points[0], points[1], 0, 0};
  for (size_t i = 2; i + 1 < points.size(); i += 2)
    bounds = enclosing(bounds, {points[i], points[i + 1], 0, 0});
  return bounds;
}

}  // namespace boxwright
