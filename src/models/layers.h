#pragma once

#include "models/parameters.h"
#include "ops/conv_chain.h"

namespace boxwright {

using ops::Activation;
using ops::ConvLayer;

// Layers that run as one fused operation.
using Chain = std::vector<ConvLayer>;

struct ConvShape {
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t groups = 1;
};

inline ConvShape depthwise(int64_t channels, int64_t size, int64_t stride = 1) {
  return {channels, channels, size, stride, channels};
}

// Padded to keep the map's size, at stride 1. A residual branch starts best from a `scale` of zero.
ConvLayer conv_layer(const Scope& conv, const Scope& norm, const ConvShape& shape,
                     Activation activation, double scale = 1);
ConvLayer conv_layer(const Scope& scope, const ConvShape& shape, Activation activation);

// A network's last layer, which works in the weights' precision whatever the input's.
class Linear {
 public:
  Linear(const Scope& scope, int64_t inputs, int64_t outputs, double bias = 0);

  // [..., inputs] to [..., outputs].
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace boxwright
