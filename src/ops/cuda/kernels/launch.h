#pragma once

// One source runs on a GPU and, for its tests, on the CPU. So a kernel uses nothing of CUDA's but
// what is here.

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <cmath>
#include <stdexcept>

#include "ops/cuda/kernels/kernels.h"

#ifdef __CUDACC__
#define BOXWRIGHT_KERNEL __host__ __device__
#else
#define BOXWRIGHT_KERNEL
#endif

// Launches `kernel<T>` for the type of the job's elements.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot have them.
#define BOXWRIGHT_LAUNCH_FOR_ELEMENT(kernel, queue, count, job)                        \
  ((job).element == Element::f32    ? launch<kernel<float>>(queue, count, job)         \
   : (job).element == Element::bf16 ? launch<kernel<c10::BFloat16>>(queue, count, job) \
                                    : launch<kernel<c10::Half>>(queue, count, job))
// NOLINTEND(bugprone-macro-parentheses)

namespace boxwright::ops::cuda {

constexpr int kBlockThreads = 256;

BOXWRIGHT_KERNEL inline void add_atomically(float* target, float value) {
#ifdef __CUDA_ARCH__
  atomicAdd(target, value);
#else
  *target += value;
#endif
}

BOXWRIGHT_KERNEL inline void raise_atomically(uint64_t* target, uint64_t value) {
  if (value <= *target) return;
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(target), value);
#else
  *target = value;
#endif
}

// In a kernel of whole blocks: every thread does its part, and then they all wait for each other.
template <class Part>
BOXWRIGHT_KERNEL void all_threads(const Part& part) {
#ifdef __CUDA_ARCH__
  part(static_cast<int>(threadIdx.x));
  __syncthreads();
#else
  // Backwards, so that a kernel which counts on their order fails its test.
  for (int thread = kBlockThreads; thread-- > 0;) part(thread);
#endif
}

#ifdef __CUDACC__
template <class Kernel, class Job>
__global__ void __launch_bounds__(kBlockThreads)
    run_threads(const __grid_constant__ Job job, int64_t count) {
  const int64_t thread = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (thread < count) Kernel::run(job, thread);
}

template <class Kernel, class Job>
__global__ void __launch_bounds__(kBlockThreads) run_blocks(const __grid_constant__ Job job) {
  __shared__ typename Kernel::Shared shared;
  Kernel::run(job, blockIdx.x, shared);
}

inline void check_launch() {
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
}
#endif

// Calls `Kernel::run(job, thread)` for so many threads.
template <class Kernel, class Job>
void launch([[maybe_unused]] Queue queue, int64_t count, const Job& job) {
#ifdef __CUDACC__
  if (queue.is_on_gpu && count > 0) {
    const auto blocks = static_cast<unsigned>((count + kBlockThreads - 1) / kBlockThreads);
    run_threads<Kernel>
        <<<blocks, kBlockThreads, 0, static_cast<cudaStream_t>(queue.stream)>>>(job, count);
    check_launch();
    return;
  }
#endif
  for (int64_t thread = count; thread-- > 0;) Kernel::run(job, thread);
}

// Calls `Kernel::run(job, block, shared)` for so many blocks.
template <class Kernel, class Job>
void launch_blocks([[maybe_unused]] Queue queue, int64_t count, const Job& job) {
#ifdef __CUDACC__
  if (queue.is_on_gpu && count > 0) {
    run_blocks<Kernel><<<static_cast<unsigned>(count), kBlockThreads, 0,
                         static_cast<cudaStream_t>(queue.stream)>>>(job);
    check_launch();
    return;
  }
#endif
  typename Kernel::Shared shared{};
  for (int64_t block = 0; block < count; ++block) Kernel::run(job, block, shared);
}

}  // namespace boxwright::ops::cuda
