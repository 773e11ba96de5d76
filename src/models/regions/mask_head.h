#pragma once

#include "models/layers.h"

namespace boxwright {

struct MaskOptions {
  int side = 14;
  bool doubles = true;
  int width = 256;
  int depth = 4;
  double weight = 1;

  void describe(Schema& schema);
};

// He et al., "Mask R-CNN".
class MaskHead {
 public:
  MaskHead(const Scope& scope, const MaskOptions& options, int64_t inputs, int64_t classes);

  // From crops [K, C, S, S] to the logits of each one's own class [K], with a side of S or 2 * S.
  at::Tensor operator()(const at::Tensor& crops, const at::Tensor& labels, bool training) const;

 private:
  Chain tower_;
  // A transposed 2x2 convolution with stride 2, as a 1x1 one with outputs for each quarter of a
  // cell.
  std::optional<ConvLayer> quarters_;
  at::Tensor class_weights_;
  at::Tensor class_biases_;
};

}  // namespace boxwright
