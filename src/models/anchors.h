#pragma once

#include "config/schema.h"
#include "core/box.h"
#include "models/backbones/backbone.h"

namespace boxwright {

// The boxes that a detector's outputs start from. They run by level, row, column, then place in the
// cell.
struct AnchorOptions {
  enum class Kind : uint8_t { multiscale, ssd, grid };
  // Libraries order, round and centre them differently, and their weights expect their own.
  enum class Convention : uint8_t { tensorflow, torchvision, effdet };

  Kind kind = Kind::multiscale;
  Convention convention = Convention::tensorflow;
  std::vector<double> ratios{1, 2, 0.5};
  double scale = 4;
  int per_octave = 3;
  double first_share = 0.1;
  double last_share = 0.9;
  bool reduce_first = false;
  std::vector<double> sizes{32, 64, 128, 256, 512};

  void describe(Schema& schema);
};

class Anchors {
 public:
  Anchors(AnchorOptions options, int first_level, size_t levels);

  int64_t per_cell(size_t map) const { return std::ssize(shapes(map, {1, 1}, {1, 1})); }
  // fp32 [N, 4], for an input of this size and its maps.
  at::Tensor boxes(Size input, const Maps& maps) const;

 private:
  struct Sides {
    double x = 0;
    double y = 0;
  };

  Sides step_of(size_t map, Size input, const at::Tensor& cells) const;
  Sides first_centre(Size input, Sides step) const;
  std::vector<Sides> shapes(size_t map, Size input, Sides step) const;
  std::vector<Sides> ssd_shapes(size_t map, Size input) const;

  AnchorOptions options_;
  int first_level_;
  size_t levels_;
};

// Between boxes and what a network says of them: how far the centre moves in anchors' sides, and
// the logarithm of the change in each side, each times a scale.
struct BoxCoder {
  double centre_scale = 1;
  double side_scale = 1;

  void describe(Schema& schema);
  at::Tensor encode(const at::Tensor& boxes, const at::Tensor& anchors) const;
  at::Tensor decode(const at::Tensor& codes, const at::Tensor& anchors) const;
};

// The corners of a map's cells, in cells, as fp32 [H * W, 2].
at::Tensor cells_of(const at::Tensor& map);
at::Tensor box_around(const at::Tensor& centres, const at::Tensor& sides);
at::Tensor centres_of(const at::Tensor& boxes);
at::Tensor sides_of(const at::Tensor& boxes);
// Scores [...], but 0 for boxes [..., 4] that have a shorter side.
at::Tensor unless_thinner(const at::Tensor& scores, const at::Tensor& boxes, double least_side);
// `limits` are (width, height, width, height).
inline at::Tensor clipped(const at::Tensor& boxes, const at::Tensor& limits) {
  return at::minimum(boxes.relu(), limits);
}

}  // namespace boxwright
