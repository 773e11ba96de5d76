#include "ops/fusion.h"

namespace boxwright::ops {

at::Tensor reference::fuse(const at::Tensor& weights, at::TensorList maps, Activation activation) {
  at::Tensor sum = maps[0] * weights[0];
  for (int64_t i = 1; i < std::ssize(maps); ++i) sum = sum + maps[i] * weights[i];
  return activate(sum, activation);
}

}  // namespace boxwright::ops
