#pragma once

#include <span>

#include <ATen/ATen.h>

namespace boxwright::ops::cpu {

// One image's part of a contiguous tensor of [B, ...].
template <class T>
std::span<T> of_image(const at::Tensor& tensor, int64_t image) {
  const size_t count = tensor.nbytes() / sizeof(T) / tensor.size(0);
  return {static_cast<T*>(tensor.data_ptr()) + image * count, count};
}

}  // namespace boxwright::ops::cpu
