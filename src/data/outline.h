#pragma once

#include <memory>
#include <opencv2/core/mat.hpp>

#include "core/mask.h"
#include "data/dataset.h"

namespace boxwright {

// A mask that covers its whole image, or else a part of it.
struct Patch {
  Mask mask;
  bool is_whole = true;
  int left = 0;
  int top = 0;

  // The same pixels, in a mask no larger than they need.
  Patch cropped() const;
};

// An object's shape, in the form in which it was labelled: the union of these, in image pixels.
struct Outline {
  std::vector<Polygon> polygons;
  std::vector<Patch> patches;

  // These turn by degrees, clockwise, about the box's centre.
  static Outline of_box(const Box& box, double angle = 0);
  static Outline of_ellipse(const Box& box, double angle = 0);
  static Outline of_patch(const Mask& mask, double left, double top);
  static std::shared_ptr<const Outline> of_mask(Mask mask);

  void add(const Outline& other);
  Box bounds() const;
  Mask mask(Size image) const;
  // With each patch traced. Holes are filled.
  std::vector<Polygon> as_polygons() const;
};

// Whether most objects have a shape of their own. Some tools write every box as a polygon too.
bool is_mostly_outlined(const Images& images);

// To and from 8-bit pixels, in which any but 0 is on.
cv::Mat pixels_of(const Mask& mask);
Mask mask_of(const cv::Mat& pixels);
// Empty if the bytes are no image.
std::optional<Mask> decode_mask(std::string_view png);

}  // namespace boxwright
