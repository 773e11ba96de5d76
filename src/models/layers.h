#pragma once

#include <numbers>
#include "config/schema.h"
#include "models/parameters.h"
#include "ops/conv_chain.h"
#include "ops/linear.h"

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
  int64_t width = 0;  // Of a filter that is not square. `size` is then its height.
};

inline ConvShape depthwise(int64_t channels, int64_t size, int64_t stride = 1) {
  return {channels, channels, size, stride, channels};
}

// The gain at which a layer's outputs start as large as its inputs.
constexpr double kEvenGain = std::numbers::sqrt3;

// A convolution alone, or with a bias that starts at this value. The gain is Scope::weight's.
ConvLayer plain_conv(const Scope& scope, const ConvShape& shape, std::optional<double> bias = {},
                     double gain = 1);
// Adds batch normalisation and an activation. A residual branch starts best from a `scale` of zero.
ConvLayer with_norm(ConvLayer layer, const Scope& norm, int64_t channels, Activation activation,
                    double scale = 1);
ConvLayer conv_layer(const Scope& conv, const Scope& norm, const ConvShape& shape,
                     Activation activation, double scale = 1);
ConvLayer conv_layer(const Scope& scope, const ConvShape& shape, Activation activation);
// With a bias in place of normalisation, and weights that keep the size of the values.
ConvLayer biased_conv(const Scope& scope, const ConvShape& shape, Activation activation);

// How a neck or a head makes its 3x3 layers.
struct BlockOptions {
  bool separable = false;
  bool norm = true;
  Activation activation = Activation::relu;

  // Given a count of layers, these have no effect while it is 0.
  void describe(Schema& schema, const Field* count = nullptr);
  // Its normalisation, if it has one, is left to `finished`, so that the weights can be shared.
  Chain weights(const Scope& scope, int64_t inputs, int64_t outputs, int64_t stride = 1) const;
  Chain finished(Chain block, const Scope& norm_scope) const;
  Chain block(const Scope& scope, int64_t inputs, int64_t outputs, int64_t stride = 1) const {
    return finished(weights(scope, inputs, outputs, stride), scope / "norm");
  }
};

inline void append(Chain& chain, const Chain& more) {
  chain.insert(chain.end(), more.begin(), more.end());
}

// An empty chain leaves the map as it is.
inline at::Tensor run(const Chain& chain, const at::Tensor& map, bool training) {
  return chain.empty() ? map : ops::conv_chain(map, chain, training);
}

// By repeating pixels, to the other's height and width.
inline at::Tensor upsampled(const at::Tensor& map, const at::Tensor& like) {
  return at::upsample_nearest2d(map, like.sizes().slice(2));
}

// The usual gain suits a last layer: small weights leave the first outputs to the bias, and spare
// pretrained layers a rough start.
class Linear {
 public:
  Linear(const Scope& scope, int64_t inputs, int64_t outputs, double bias = 0, double gain = 0.1);

  const at::Tensor& bias() const { return bias_; }
  // [..., inputs] to [..., outputs], in the weights' precision, whatever the input's.
  at::Tensor operator()(const at::Tensor& input) const;
  // Likewise, in the input's precision.
  at::Tensor hidden(const at::Tensor& input, Activation activation = Activation::none) const {
    return ops::linear(input, weight_, bias_, activation);
  }

 private:
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace boxwright
