#pragma once

#include <ATen/ATen.h>

#include <span>
#include "ops/activation.h"
#include "ops/padding.h"

namespace boxwright::ops {

// Hu et al., "Squeeze-and-Excitation Networks": each image's channels are scaled by gates that two
// small layers make of their means.
struct Excitation {
  at::Tensor reduce_weight;  // [hidden, channels, 1, 1]
  at::Tensor reduce_bias;
  at::Tensor expand_weight;  // [channels, hidden, 1, 1]
  at::Tensor expand_bias;
  bool is_hard = false;  // ReLU and a hard sigmoid, in place of SiLU and a sigmoid.

  // [B, C] to [B, C].
  at::Tensor gates(const at::Tensor& means) const;
};

// A convolution, batch normalisation or else a bias, an activation, then an excitation. Any may be
// left out.
struct ConvLayer {
  at::Tensor weight;  // [outputs, inputs / groups, height, width]
  at::Tensor scale;
  at::Tensor bias;
  at::Tensor mean;  // Running statistics, which training updates in place.
  at::Tensor variance;
  int64_t stride = 1;
  Padding padding = Padding::symmetric;
  int64_t groups = 1;
  Activation activation = Activation::none;
  bool has_frozen_statistics = false;  // Training then uses them as inference does.
  double epsilon = 1e-5;
  double momentum = 0.1;
  Excitation excitation;
  at::Tensor gain;  // These two are [1]. They scale and shift what all the rest gives.
  at::Tensor offset;

  bool has_norm() const { return mean.defined(); }
  bool measures(bool training) const { return training && has_norm() && !has_frozen_statistics; }
  bool is_excited() const { return excitation.reduce_weight.defined(); }
  int64_t outputs() const { return (weight.defined() ? weight : bias).size(0); }
};

// A map, and the padding that LibTorch's convolution has still to add on both sides.
struct PaddedMap {
  PaddedMap(const at::Tensor& input, const ConvLayer& layer);

  at::Tensor map;
  std::array<int64_t, 2> rest{};
  int64_t top = 0;  // Where the input lies in the map.
  int64_t left = 0;
};

// Runs the layers in turn on [B, C, H, W], in the input's precision. A residual is added before
// the last activation. The longer the chain, the fewer maps the tuned path writes to memory.
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual = {});

// While one lives, conv_chain on this thread hands its work to the runner, whose own calls of
// conv_chain run as usual.
class ChainScope {
 public:
  using Runner = at::Tensor (*)(const at::Tensor& input, std::span<const ConvLayer> layers,
                                bool training, const at::Tensor& residual);

  explicit ChainScope(Runner runner);
  ~ChainScope();
  ChainScope(const ChainScope&) = delete;
  ChainScope& operator=(const ChainScope&) = delete;

 private:
  Runner earlier_;
};

// What follows a convolution: its normalisation, a residual if there is one, and its activation.
using FinishLayer = at::Tensor (*)(const at::Tensor& raw, const ConvLayer& layer, bool measures,
                                   const at::Tensor& residual);
// A chain on LibTorch's convolutions.
at::Tensor run_layers(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual, FinishLayer finish);

namespace reference {
at::Tensor finish_layer(const at::Tensor& raw, const ConvLayer& layer, bool measures,
                        const at::Tensor& residual);
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual);
}  // namespace reference
namespace cpu {
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual);
}
namespace cuda {
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual);
}

}  // namespace boxwright::ops
