#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/box.h"

namespace boxwright {

using Polygon = std::vector<double>;  // x, y, x, y, ...

// A set of an image's pixels. As in COCO, they are numbered down each column in turn.
struct Mask {
  struct Run {
    uint32_t begin = 0;
    uint32_t end = 0;

    bool operator==(const Run&) const = default;
  };

  // A run's part in one column.
  struct Stretch {
    int32_t x = 0;
    int32_t top = 0;
    int32_t bottom = 0;
  };

  Size size;
  std::vector<Run> runs;  // In order. None is empty, and none touches the next.

  // From lengths that are off and on by turns. Empty if they do not fit the size.
  static std::optional<Mask> from_lengths(Size size, std::span<const int64_t> lengths);
  // The same pixels as pycocotools fills.
  static Mask from_polygon(const Polygon& polygon, Size size);
  // The pixels whose centres have a probability of a half or more. The probabilities lie row by row
  // in a square grid that spans the box, and are interpolated between its cells' centres.
  static Mask from_grid(std::span<const float> probabilities, const Box& box, Size size);

  // Adds pixels that start no earlier than the last run does.
  void append(uint32_t begin, uint32_t end);
  // Likewise, those of a column whose centres lie between two heights.
  void append_between(int x, double top, double bottom);
  void unite(const Mask& other);
  // In another image, with its corner there. What falls outside is lost.
  Mask placed(int left, int top, Size image) const;

  bool empty() const { return runs.empty(); }
  std::vector<int64_t> lengths() const;
  std::vector<Stretch> stretches() const;
  double area() const;
  double area_shared_with(const Mask& other) const;
  Box bounds() const;

  bool operator==(const Mask&) const = default;
};

// The first of `count` pixels whose centre is not before this place, or else `count`.
int first_pixel_from(double place, int count);

// COCO's text form of a mask's lengths.
std::string compress_lengths(std::span<const int64_t> lengths);
std::optional<std::vector<int64_t>> decompress_lengths(std::string_view text);

// Empty if there is no point.
Box bounds_of(std::span<const double> points);

}  // namespace boxwright
