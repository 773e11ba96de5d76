#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The GPU's kernels read this file, and compile far sooner without LibTorch.
namespace at {
class Tensor;
}

namespace boxwright::ops {

enum class Activation : uint8_t { none, relu, relu6, leaky_relu, hard_swish, silu };

// In the order of the enumerators.
inline std::vector<std::string> activation_names() {
  return {"none", "relu", "relu6", "leaky_relu", "hard_swish", "silu"};
}

// Whether it only limits its input to a range.
inline bool is_clamp(Activation activation) { return activation <= Activation::relu6; }

at::Tensor activate(const at::Tensor& values, Activation activation);

}  // namespace boxwright::ops
