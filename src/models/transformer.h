#pragma once

// Layers on tokens [B, N, C]. They work in the tokens' precision.

#include "models/layers.h"

namespace boxwright {

class LayerNorm {
 public:
  LayerNorm(const Scope& scope, int64_t channels);
  at::Tensor operator()(const at::Tensor& tokens) const;

 private:
  at::Tensor scale_;
  at::Tensor bias_;
};

// Linear layers between these widths, with ReLU or GELU between them.
class Mlp {
 public:
  enum class Curve : uint8_t { relu, gelu };

  Mlp(const Scope& scope, const std::vector<int64_t>& widths, double last_gain = 1,
      Curve curve = Curve::relu);
  at::Tensor operator()(at::Tensor tokens) const;

 private:
  std::vector<Linear> layers_;
  Curve curve_;
};

// With its residual, and the normalisation after that.
class SelfAttention {
 public:
  SelfAttention(const Scope& scope, int64_t channels, int64_t heads);

  // Given `extras_see` [B, 1, E, N], the last E tokens see those that it marks, and the rest never
  // see them.
  at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& positions,
                        const at::Tensor& extras_see = {}) const;

 private:
  int64_t heads_;
  Linear queries_;
  Linear keys_;
  Linear values_;
  Linear output_;
  LayerNorm norm_;
};

// Likewise.
class FeedForward {
 public:
  FeedForward(const Scope& scope, int64_t channels, Mlp::Curve curve);
  at::Tensor operator()(const at::Tensor& tokens) const { return norm_(tokens + mlp_(tokens)); }

 private:
  Mlp mlp_;
  LayerNorm norm_;
};

// From a map [B, C, H, W].
at::Tensor tokens_of(const at::Tensor& map);

}  // namespace boxwright
