#pragma once

#include <algorithm>

namespace boxwright {

struct Size {
  int width = 0;
  int height = 0;

  Size turned() const { return {height, width}; }
  bool is_portrait() const { return height > width; }
  bool operator==(const Size&) const = default;
};

// In pixels, from the top left corner of the upright image. It is held as COCO writes it, in
// doubles, so that an overlap that lies on a threshold falls on the same side as in pycocotools.
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;

  static Box from_corners(double x1, double y1, double x2, double y2) {
    return {x1, y1, x2 - x1, y2 - y1};
  }

  double right() const { return x + width; }
  double bottom() const { return y + height; }
  double area() const { return width * height; }
  bool empty() const { return !(width > 0 && height > 0); }
  Box scaled(double along_x, double along_y) const {
    return {x * along_x, y * along_y, width * along_x, height * along_y};
  }
  bool operator==(const Box&) const = default;
};

inline Box box_of(Size size) {
  return {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)};
}

// Empty where the two do not meet.
inline Box intersection(const Box& a, const Box& b) {
  return Box::from_corners(std::max(a.x, b.x), std::max(a.y, b.y), std::min(a.right(), b.right()),
                           std::min(a.bottom(), b.bottom()));
}

inline Box enclosing(const Box& a, const Box& b) {
  return Box::from_corners(std::min(a.x, b.x), std::min(a.y, b.y), std::max(a.right(), b.right()),
                           std::max(a.bottom(), b.bottom()));
}

}  // namespace boxwright
