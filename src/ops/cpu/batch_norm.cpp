#include "ops/cpu/batch_norm.h"

#include <cmath>

#include "comm/tensors.h"

namespace boxwright::ops::cpu {
namespace {

double inverse_deviation(double variance, const ConvLayer& layer) {
  return 1 / std::sqrt(variance + layer.epsilon);
}

double pixel_count(const at::Tensor& map) { return static_cast<double>(view_of(map).pixels()); }

void move_towards(float& running, double value, double momentum) {
  running = static_cast<float>(std::lerp(running, value, momentum));
}

// In one message, as most of its cost is the wait for the slowest rank.
void sum_over_ranks(Totals& totals, double& pixels) {
  const at::Tensor all =
      at::cat({at::tensor(totals.plain), at::tensor(totals.times_raw), at::tensor(pixels)});
  comm::Sum(all).finish();
  const auto* sums = all.const_data_ptr<double>();
  const size_t count = totals.plain.size();
  std::copy_n(sums, count, totals.plain.begin());
  std::copy_n(sums + count, count, totals.times_raw.begin());
  pixels = sums[2 * count];
}

}  // namespace

NormStatistics running_statistics(const ConvLayer& layer) {
  if (!layer.has_norm())
    return {std::vector<double>(layer.outputs()), std::vector<double>(layer.outputs(), 1), false};
  const auto* mean = layer.mean.const_data_ptr<float>();
  const auto* variance = layer.variance.const_data_ptr<float>();
  NormStatistics stats{{mean, mean + layer.mean.numel()}, {}, false};
  for (int64_t c = 0; c < layer.mean.numel(); ++c) {
    stats.inverse_deviation.push_back(inverse_deviation(variance[c], layer));
  }
  return stats;
}

NormStatistics batch_statistics(const ConvLayer& layer, const at::Tensor& raw, Totals moments) {
  double pixels = pixel_count(raw);
  if (comm::norms_are_shared()) sum_over_ranks(moments, pixels);
  auto* running_mean = layer.mean.data_ptr<float>();
  auto* running_variance = layer.variance.data_ptr<float>();
  NormStatistics stats{{}, {}, true, comm::norms_are_shared()};
  for (int64_t c = 0; c < raw.size(1); ++c) {
    const double mean = moments.plain[c] / pixels;
    const double variance = std::max(moments.times_raw[c] / pixels - mean * mean, 0.0);
    stats.mean.push_back(mean);
    stats.inverse_deviation.push_back(inverse_deviation(variance, layer));
    move_towards(running_mean[c], mean, layer.momentum);
    move_towards(running_variance[c], variance * pixels / std::max(pixels - 1, 1.0),
                 layer.momentum);
  }
  return stats;
}

DeferredMap normalized(const at::Tensor& raw, const ConvLayer& layer, const NormStatistics& stats) {
  const int64_t channels = layer.outputs();
  const auto* scale = layer.has_norm() ? layer.scale.const_data_ptr<float>() : nullptr;
  const auto* bias = layer.bias.defined() ? layer.bias.const_data_ptr<float>() : nullptr;
  DeferredMap map{raw, per_channel<float>(channels), per_channel<float>(channels),
                  layer.activation};
  map.is_identity = bias == nullptr && layer.activation == Activation::none && !layer.is_excited();
  for (int64_t c = 0; c < channels; ++c) {
    map.scale[c] = scale == nullptr ? 1 : static_cast<float>(scale[c] * stats.inverse_deviation[c]);
    map.shift[c] = bias == nullptr ? 0 : static_cast<float>(bias[c] - stats.mean[c] * map.scale[c]);
  }
  return map;
}

NormGradients normalize_backward(const DeferredMap& output, const NormStatistics& stats,
                                 const at::Tensor& gated, const Totals& totals) {
  const int64_t channels = gated.size(1);
  double pixels = pixel_count(gated);
  Totals whole = totals;
  if (stats.are_shared) sum_over_ranks(whole, pixels);
  NormGradients result{
      at::empty({channels}, at::kFloat),
      at::empty({channels}, at::kFloat),
      // Without a batch's statistics the raw values count for nothing, and need not be read.
      {gated, stats.are_of_batch ? output.raw : gated, output.scale, per_channel<float>(channels),
       per_channel<float>(channels)}};
  auto* scale_gradient = result.scale.data_ptr<float>();
  auto* bias_gradient = result.bias.data_ptr<float>();
  for (int64_t c = 0; c < channels; ++c) {
    const auto of_scale = [&](const Totals& sums) {
      return (sums.times_raw[c] - stats.mean[c] * sums.plain[c]) * stats.inverse_deviation[c];
    };
    scale_gradient[c] = static_cast<float>(of_scale(totals));
    bias_gradient[c] = static_cast<float>(totals.plain[c]);
    if (!stats.are_of_batch) continue;
    // Each raw value also moved the batch's variance and mean.
    const double per_raw = -output.scale[c] * stats.inverse_deviation[c] * of_scale(whole) / pixels;
    result.raw.per_raw[c] = static_cast<float>(per_raw);
    result.raw.constant[c] =
        static_cast<float>(-output.scale[c] * whole.plain[c] / pixels - per_raw * stats.mean[c]);
  }
  return result;
}

}  // namespace boxwright::ops::cpu
