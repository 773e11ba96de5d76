#include "compress/clustering.h"

#include <span>
#include <unordered_set>

namespace boxwright::compress {
namespace {

at::Tensor free_sizes(const PinnedLayer& layer) {
  return layer.weights.masked_select(layer.is_free()).abs().cpu();
}

at::Tensor nearest_places(const at::Tensor& values, const at::Tensor& rising) {
  return at::bucketize(values, (rising.slice(0, 1) + rising.slice(0, 0, -1)) / 2);
}

}  // namespace

void choose_magnitudes(const PinnedLayer& layer) {
  constexpr int64_t kBins = 2048;
  constexpr int kIterations = 60;
  const at::Tensor sizes = free_sizes(layer).to(at::kDouble);
  if (sizes.numel() == 0) return;
  const auto [least, most] = at::aminmax(sizes);
  const auto middles = [&, low = least, range = most - least](int64_t parts) {
    return low + (at::arange(parts, at::kDouble) + 0.5) / parts * range;
  };
  const at::Tensor bins = middles(kBins);
  const at::Tensor counts = sizes.histc(kBins);
  // An even start keeps clusters for the few large weights, which matter most.
  at::Tensor centres = middles(layer.magnitudes.numel());
  for (int i = 0; i < kIterations; ++i) {
    const at::Tensor places = nearest_places(bins, centres);
    const at::Tensor members = places.bincount(counts, centres.numel());
    centres =
        at::where(members > 0, places.bincount(counts * bins, centres.numel()) / members, centres);
  }
  layer.magnitudes.copy_(centres);
}

void cluster(const PinnedLayer& layer, double share) {
  const at::Tensor free = free_sizes(layer);
  if (free.numel() == 0) return;
  const auto left = static_cast<int64_t>((1 - share) * static_cast<double>(free.numel()));
  const at::Scalar least = std::get<0>(free.kthvalue(left + 1)).item();
  const at::Tensor sizes = layer.weights.abs();
  const at::Tensor nearest =
      layer.magnitudes.take(nearest_places(sizes, layer.magnitudes)).copysign(layer.weights);
  layer.pins.copy_(at::where(layer.is_free() & (sizes >= least), nearest, layer.pins));
}

bool is_clustered(const at::Tensor& weights) {
  constexpr int64_t kMostValues = 256;
  const at::Tensor dense = weights.detach().to(at::kFloat).contiguous();
  std::unordered_set<float> values;
  int64_t count = 0;
  for (const float value : std::span(dense.const_data_ptr<float>(), dense.numel())) {
    if (value == 0) continue;
    ++count;
    values.insert(value);
    if (std::ssize(values) > kMostValues) return false;
  }
  return std::ssize(values) * 10 < count * 9;
}

}  // namespace boxwright::compress
