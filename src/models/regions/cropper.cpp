#include "models/regions/cropper.h"

#include "device/constants.h"
#include "models/anchors.h"

namespace boxwright {

void CropOptions::describe(Schema& schema) {
  schema.field("samples", samples, "RoIAlign's samples along each side of a bin")
      .between(1, ops::kMostSamples);
  schema.field("aligned", is_aligned, "Otherwise they lie half a cell off, as in torchvision");
}

at::Tensor Cropper::operator()(const Maps& maps, const at::Tensor& boxes, const at::Tensor& images,
                               int64_t side) const {
  // A box goes to the coarsest map on which it spans this many cells, give or take rounding.
  constexpr double kCells = 14 * (1 - 7e-7);
  std::vector<float> least_areas(maps.size());
  for (int map = 1; map < std::ssize(maps); ++map)
    least_areas[map] = static_cast<float>(std::pow(std::ldexp(kCells, first_level + map), 2));
  const at::Tensor sides = sides_of(boxes);
  const at::Tensor areas = sides.slice(1, 0, 1) * sides.slice(1, 1, 2);
  const at::Tensor chosen =
      maps.size() == 1
          ? images * 0
          : (areas >= constant(at::tensor(least_areas).slice(0, 1), areas.options())).sum(1);
  return ops::roi_align(maps, stride_of(first_level), {boxes, images, chosen},
                        {side, options.samples, options.is_aligned});
}

}  // namespace boxwright
