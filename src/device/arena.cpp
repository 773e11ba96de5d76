#include "device/arena.h"

namespace boxwright {

Arena::Arena(at::TensorList like, const at::TensorOptions& options) {
  constexpr int64_t kAlignment = 32;  // In elements. cuDNN and cuBLAS are slower on less.
  std::vector<int64_t> starts{0};
  for (const at::Tensor& tensor : like)
    starts.push_back(starts.back() + (tensor.numel() + kAlignment - 1) / kAlignment * kAlignment);
  flat = at::zeros({starts.back()}, options);
  for (const at::Tensor& tensor : like)
    views.push_back(flat.as_strided(tensor.sizes(), tensor.strides(), starts[views.size()]));
}

}  // namespace boxwright
