#pragma once

// A device that computes on the CPU, and is as strict as a GPU: it refuses tensors from elsewhere,
// and while it records a graph it refuses to wait for the host, or to copy from it. A replay
// repeats the recorded calls with the recorded numbers. So steps that would fail on a GPU, or that
// would go stale in a graph, fail on any machine.

#include <ATen/ATen.h>

#include "device/gpu.h"

namespace boxwright::stand_in {

// LibTorch knows this kind of device, and has no kernels for it.
inline const at::Device kDevice(at::kIPU, 0);

gpu::Replay record(const std::function<void()>& work);

// While one lives, a larger tensor is out of memory.
struct MemoryLimit {
  explicit MemoryLimit(size_t bytes);
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
};

}  // namespace boxwright::stand_in
