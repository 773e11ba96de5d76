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

  Size size;
  std::vector<Run> runs;  // In order. None is empty, and none touches the next.

  // From lengths that are off and on by turns. Empty if they do not fit the size.
  static std::optional<Mask> from_lengths(Size size, std::span<const int64_t> lengths);
  // The same pixels as pycocotools fills.
  static Mask from_polygon(const Polygon& polygon, Size size);

  // Adds pixels that start no earlier than the last run does.
  void append(uint32_t begin, uint32_t end);
  void unite(const Mask& other);
  // In a larger image, with its corner there. What falls outside is lost.
  Mask placed(int left, int top, Size image) const;

  std::vector<int64_t> lengths() const;
  double area() const;
  Box bounds() const;

  bool operator==(const Mask&) const = default;
};

// COCO's text form of a mask's lengths.
std::string compress_lengths(std::span<const int64_t> lengths);
std::optional<std::vector<int64_t>> decompress_lengths(std::string_view text);

// Empty if there is no point.
Box bounds_of(std::span<const double> points);

}  // namespace boxwright
