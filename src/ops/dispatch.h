#pragma once

#include <cstdint>

namespace boxwright::ops {

enum class Kernels : uint8_t {
  usual,      // The device's own, where it has some that can be trusted.
  reference,  // The plain tensor operations that define them.
  cuda,       // The GPU's, wherever the tensors are. The CPU runs their threads one by one.
};

// While one lives, operations on this thread run these kernels.
class KernelScope {
 public:
  explicit KernelScope(Kernels kernels);
  ~KernelScope();
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;

 private:
  Kernels earlier_;
};

// No CUDA kernel has passed its test on a GPU yet, so there the references are the usual ones.
void trust_cuda_kernels(bool trusts);

// While one lives, normalisation on this thread moves its statistics by at least this share.
class LeastMomentumScope {
 public:
  explicit LeastMomentumScope(double momentum);
  ~LeastMomentumScope();
  LeastMomentumScope(const LeastMomentumScope&) = delete;
  LeastMomentumScope& operator=(const LeastMomentumScope&) = delete;

 private:
  double earlier_;
};

// Whether this processor multiplies bf16 itself. Where it does not, fp32 is faster.
bool has_fast_bf16();

}  // namespace boxwright::ops
