#pragma once

#include <ATen/ATen.h>

#include <span>

namespace boxwright::ops {

enum class Activation : uint8_t { none, relu, relu6 };

// A convolution without bias, batch normalisation, then an activation.
struct ConvLayer {
  at::Tensor weight;  // [outputs, inputs / groups, size, size]
  at::Tensor scale;
  at::Tensor bias;
  at::Tensor mean;  // Running statistics, which training updates in place.
  at::Tensor variance;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;
  Activation activation = Activation::none;
  bool has_frozen_statistics = false;  // Training then uses them as inference does.
};

constexpr double kNormEpsilon = 1e-5;
constexpr double kNormMomentum = 0.1;

// Runs the layers in turn on [B, C, H, W], in the input's precision. A residual is added before
// the last activation. The longer the chain, the fewer maps the tuned path writes to memory.
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual = {});

namespace reference {
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual);
}
namespace cpu {
at::Tensor conv_chain(const at::Tensor& input, std::span<const ConvLayer> layers, bool training,
                      const at::Tensor& residual);
}

}  // namespace boxwright::ops
