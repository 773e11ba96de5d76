#pragma once

// From tensors to what the kernels take.

#include <ATen/ATen.h>

#include "device/gpu.h"
#include "ops/cuda/kernels/kernels.h"

namespace boxwright::ops::cuda {

inline Queue queue_of(const at::Tensor& tensor) {
  return {tensor.is_cuda(), tensor.is_cuda() ? gpu::current_stream(tensor.device()) : nullptr};
}

inline Element element_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return Element::bf16;
  if (tensor.scalar_type() == at::kHalf) return Element::f16;
  TORCH_CHECK(tensor.scalar_type() == at::kFloat, "a kernel got ", tensor.scalar_type());
  return Element::f32;
}

// Null for an undefined tensor.
template <class T = void>
T* data_of(const at::Tensor& tensor) {
  return tensor.defined() ? static_cast<T*>(tensor.data_ptr()) : nullptr;
}

inline at::Tensor dense_floats(const at::Tensor& values) {
  return values.to(at::kFloat).contiguous();
}

inline at::Tensor channels_last(const at::Tensor& map) {
  return map.defined() ? map.contiguous(at::MemoryFormat::ChannelsLast) : map;
}

}  // namespace boxwright::ops::cuda
