#pragma once

#include <ATen/ATen.h>

namespace boxwright {

// Many tensors in one block of memory, so that one kernel or one message serves them all.
struct Arena {
  Arena() = default;
  // Zeros, with the shapes and layouts of these dense tensors.
  Arena(at::TensorList like, const at::TensorOptions& options);

  at::Tensor flat;
  std::vector<at::Tensor> views;
};

}  // namespace boxwright
