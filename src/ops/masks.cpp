#include "ops/masks.h"

#include "ops/padding.h"

namespace boxwright::ops {
namespace {

// [K, pixels, side]: each pixel's weight in each bin, along one side of the picture.
at::Tensor weights_along(const at::Tensor& begin, const at::Tensor& end, int64_t pixels,
                         int64_t side, bool is_aligned) {
  const int64_t most = strided_length(pixels, side);
  const Taps taps(begin, end, at::full_like(begin, pixels),
                  ((end - begin) / side).ceil().clamp(1, most), {side, most, is_aligned});
  return at::zeros({begin.size(0), pixels, side}, begin.options())
      .scatter_add_(1, taps.cells.transpose(1, 2), taps.weights.transpose(1, 2));
}

// Rows [K, S] of each of K tables.
at::Tensor look_up_pixels(const at::Tensor& tables, const at::Tensor& rows) {
  const at::Tensor starts = at::arange(tables.size(0), rows.options()) * tables.size(1);
  return at::embedding(tables.flatten(0, 1), rows + starts.unsqueeze(1));
}

// The weights are separable, so a stretch adds its column's weights times the sum of its rows'.
at::Tensor crop_some(const ObjectMasks& masks, const at::Tensor& objects, const at::Tensor& boxes,
                     int64_t side, bool is_aligned) {
  const auto edges = boxes.unbind(1);
  const at::Tensor across = weights_along(edges[0], edges[2], masks.size.width, side, is_aligned);
  const at::Tensor sums_down = at::constant_pad_nd(
      weights_along(edges[1], edges[3], masks.size.height, side, is_aligned).cumsum(1),
      {0, 0, 1, 0});
  const at::Tensor ranks = at::arange(masks.most, objects.options());
  const at::Tensor is_own = ranks < masks.counts.take(objects).unsqueeze(1);  // [K, S]
  const auto own =
      (at::embedding(masks.stretches, (masks.firsts.take(objects).unsqueeze(1) + ranks) * is_own) *
       is_own.unsqueeze(2))
          .unbind(2);
  return at::bmm(
      (look_up_pixels(sums_down, own[2]) - look_up_pixels(sums_down, own[1])).transpose(1, 2),
      look_up_pixels(across, own[0]));
}

}  // namespace

at::Tensor crop_masks(const ObjectMasks& masks, const at::Tensor& objects, const at::Tensor& boxes,
                      int64_t side, bool is_aligned) {
  constexpr int64_t kStretchesAtOnce = 1 << 17;  // Bounds the memory that ragged masks take.
  const int64_t step = kStretchesAtOnce / (masks.most + 1) + 1;
  std::vector<at::Tensor> parts;
  for (int64_t first = 0; first < objects.size(0); first += step) {
    parts.push_back(crop_some(masks, objects.slice(0, first, first + step),
                              boxes.slice(0, first, first + step), side, is_aligned));
  }
  return at::cat(parts);
}

}  // namespace boxwright::ops
