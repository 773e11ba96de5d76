#include "core/mask.h"

#include <algorithm>
#include <cmath>
#include <limits>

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
  FinePoint last = point_at(0);
  for (int step = 1; step <= steps; ++step) {
    const FinePoint next = point_at(step);
    const int left = std::min(last.x, next.x);
    if (last.x != next.x && left % kFineness == kFineness / 2 && left / kFineness < size.width) {
      const double row = std::ceil((std::min(last.y, next.y) + 0.5) / kFineness - 0.5);
      changes.push_back(static_cast<uint32_t>(left / kFineness) * size.height +
                        static_cast<uint32_t>(std::clamp<double>(row, 0, size.height)));
    }
    last = next;
  }
}

// Calls `visit(x, top, bottom)` for each run's part in each column.
template <class Visit>
void each_stretch(const Mask& mask, const Visit& visit) {
  const int64_t height = mask.size.height;
  for (const auto [begin, end] : mask.runs) {
    for (int64_t x = begin / height; x * height < end; ++x)
      visit(x, std::max<int64_t>(begin - x * height, 0), std::min(end - x * height, height));
  }
}

}  // namespace

std::optional<Mask> Mask::from_lengths(Size size, std::span<const int64_t> lengths) {
  const int64_t pixels = int64_t{size.width} * size.height;
  if (box_of(size).empty() || pixels > std::numeric_limits<int32_t>::max()) return std::nullopt;
  Mask mask{size};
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
  // Tracing takes as long as an edge is, and a corner this far out is a mistake anyway.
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
  for (size_t i = 0; i + 1 < changes.size(); i += 2) mask.append(changes[i], changes[i + 1]);
  return mask;
}

void Mask::append(uint32_t begin, uint32_t end) {
  if (begin >= end) return;
  if (runs.empty() || begin > runs.back().end) runs.push_back({begin, end});
  runs.back().end = std::max(runs.back().end, end);
}

void Mask::unite(const Mask& other) {
  std::vector<Run> all;
  std::ranges::merge(runs, other.runs, std::back_inserter(all), {}, &Run::begin, &Run::begin);
  runs.clear();
  for (const auto [begin, end] : all) append(begin, end);
}

Mask Mask::placed(int left, int top, Size image) const {
  Mask moved{image};
  each_stretch(*this, [&](int64_t x, int64_t first, int64_t last) {
    if (x + left < 0 || x + left >= image.width) return;
    const auto pixel = [&](int64_t y) {
      return (x + left) * image.height + std::clamp<int64_t>(y + top, 0, image.height);
    };
    moved.append(pixel(first), pixel(last));
  });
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

double Mask::area() const {
  double sum = 0;
  for (const auto [begin, end] : runs) sum += end - begin;
  return sum;
}

Box Mask::bounds() const {
  std::optional<Box> whole;
  each_stretch(*this, [&](int64_t x, int64_t top, int64_t bottom) {
    const Box part{static_cast<double>(x), static_cast<double>(top), 1,
                   static_cast<double>(bottom - top)};
    whole = enclosing(whole.value_or(part), part);
  });
  return whole.value_or(Box());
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
  std::vector<int64_t> lengths;
  int64_t value = 0;
  int64_t place = 1;
  for (const char character : text) {
    const int digit = character - '0';
    if (digit < 0 || digit >= 64 || place > kLongestRun) return std::nullopt;
    value += digit % 32 * place;
    place *= 32;
    if (digit >= 32) continue;
    if (digit >= 16) value -= place;
    if (lengths.size() > 2) value += lengths[lengths.size() - 2];
    if (value < 0 || value > kLongestRun) return std::nullopt;
    lengths.push_back(value);
    value = 0;
    place = 1;
  }
  return place == 1 ? std::optional(lengths) : std::nullopt;
}

Box bounds_of(std::span<const double> points) {
  if (points.size() < 2) return {};
  Box bounds{points[0], points[1], 0, 0};
  for (size_t i = 2; i + 1 < points.size(); i += 2)
    bounds = enclosing(bounds, {points[i], points[i + 1], 0, 0});
  return bounds;
}

}  // namespace boxwright
