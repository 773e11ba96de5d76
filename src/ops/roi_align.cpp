#include "ops/roi_align.h"

#include "device/constants.h"

namespace boxwright::ops {

Taps::Taps(const at::Tensor& begin, const at::Tensor& end, const at::Tensor& length,
           const at::Tensor& samples, const Binning& binning) {
  // Samples are [K, side, samples].
  const auto by_box = [](const at::Tensor& values) { return values.view({-1, 1, 1}); };
  const at::Tensor span = binning.is_aligned ? end - begin : (end - begin).clamp_min(1);
  const at::Tensor in_bin = at::arange(binning.samples, begin.options());
  const at::Tensor bins = at::arange(binning.side, begin.options()).unsqueeze(1);
  const at::Tensor places = by_box(begin - (binning.is_aligned ? 0.5 : 0)) +
                            (bins + (in_bin + 0.5) / by_box(samples)) * by_box(span / binning.side);
  const at::Tensor counts =
      (places >= -1) & (places <= by_box(length)) & (in_bin < by_box(samples));
  const at::Tensor last = by_box(length - 1);
  const at::Tensor inside = at::minimum(places.nan_to_num().relu(), last);
  const at::Tensor low = inside.floor();
  cells = at::cat({low, at::minimum(low + 1, last)}, 2).to(at::kLong);
  weights = at::cat({(1 - (inside - low)) * counts, (inside - low) * counts}, 2) / by_box(samples);
}

at::Tensor reference::roi_align(at::TensorList maps, int64_t first_stride, const Crops& crops,
                                const Binning& binning) {
  const auto exact = maps[0].options().dtype(at::promote_types(maps[0].scalar_type(), at::kFloat));
  std::vector<at::Tensor> pixels;
  std::vector<int64_t> layouts;
  for (int64_t first_pixel = 0, stride = first_stride; const at::Tensor& map : maps) {
    pixels.push_back(map.permute({0, 2, 3, 1}).flatten(0, 2));
    layouts.insert(layouts.end(), {first_pixel, map.size(2), map.size(3), stride});
    first_pixel += pixels.back().size(0);
    stride *= 2;
  }
  const at::Tensor layout =
      constant(at::tensor(layouts), crops.maps.options()).view({-1, 4}).index_select(0, crops.maps);
  const at::Tensor height = layout.select(1, 1);
  const at::Tensor width = layout.select(1, 2);
  const auto edges = (crops.boxes.detach().to(exact) / layout.slice(1, 3, 4)).unbind(1);
  const at::Tensor samples = at::full_like(edges[0], binning.samples);
  const Taps across(edges[0], edges[2], width, samples, binning);
  const Taps down(edges[1], edges[3], height, samples, binning);

  // Each bin is a weighted sum of pixels: [K, row, column, tap down, tap across].
  const auto of_rows = [](const at::Tensor& taps) { return taps.unsqueeze(2).unsqueeze(4); };
  const auto of_columns = [](const at::Tensor& taps) { return taps.unsqueeze(1).unsqueeze(3); };
  const auto by_bin = [](const at::Tensor& taps) { return taps.flatten(3).flatten(0, 2); };
  const at::Tensor lines = (layout.select(1, 0) + crops.images * height * width).view({-1, 1, 1}) +
                           down.cells * width.view({-1, 1, 1});
  const at::Tensor read = by_bin(of_rows(lines) + of_columns(across.cells));
  const at::Tensor sums = std::get<0>(at::embedding_bag(
      at::cat(pixels).to(exact), read.flatten(),
      at::arange(0, read.numel(), read.size(1), read.options()), /*scale_grad_by_freq=*/false,
      /*mode=*/0, /*sparse=*/false,
      (of_rows(down.weights) * of_columns(across.weights)).flatten()));
  return sums.to(maps[0].scalar_type())
      .view({-1, binning.side, binning.side, maps[0].size(1)})
      .permute({0, 3, 1, 2});
}

}  // namespace boxwright::ops
