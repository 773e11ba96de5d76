#include "ops/deformable.h"

#include "core/error.h"

namespace boxwright::ops {

at::Tensor reference::deformable_attention(const at::Tensor& values, at::IntArrayRef layout,
                                           const Lookups& lookups) {
  if (values.is_cuda() && values.requires_grad() && at::globalContext().deterministicAlgorithms())
    throw InputError(
        "On a GPU, deformable attention cannot repeat exactly. Leave out --deterministic.");
  const int64_t queries = lookups.weights.size(1);
  const int64_t heads = lookups.weights.size(2);
  const int64_t channels = values.size(2) / heads;
  // Each head of each image becomes an image of its own.
  const at::Tensor grids = (lookups.places * 2 - 1).permute({0, 2, 1, 3, 4}).flatten(0, 1);
  const at::Tensor weights = lookups.weights.permute({0, 2, 1, 3}).flatten(0, 1).unsqueeze(1);
  std::vector<at::Tensor> samples;
  for (int64_t pixel = 0, point = 0; !layout.empty(); layout = layout.slice(3)) {
    const auto [height, width, points] = std::tuple(layout[0], layout[1], layout[2]);
    const at::Tensor map = values.slice(1, pixel, pixel + height * width)
                               .permute({0, 2, 1})
                               .reshape({-1, channels, height, width});
    samples.push_back(at::grid_sampler(map, grids.slice(2, point, point + points),
                                       /*interpolation_mode=*/0, /*padding_mode=*/0,
                                       /*align_corners=*/false));
    pixel += height * width;
    point += points;
  }
  return (at::cat(samples, 3) * weights)
      .sum(3)
      .reshape({-1, heads * channels, queries})
      .permute({0, 2, 1});
}

}  // namespace boxwright::ops
