#pragma once

// The calls into MPI and NCCL. Every rank must make the same ones, in the same order, from its
// main thread.

#include <ATen/ATen.h>

#include <functional>
#include <span>

namespace boxwright::comm {

// Moves a collective on, and says whether the host still has to wait for it.
using Poll = std::function<bool()>;

namespace mpi {

struct World {
  int rank = 0;
  int ranks = 1;
};

World start();
void finish();
[[noreturn]] void abort(int status);

// Tensors are contiguous, and on the CPU.
Poll start_sum(const at::Tensor& values);
// Each rank has filled its own stretch of the bytes.
Poll start_gather(const at::Tensor& bytes, std::span<const int64_t> lengths);
// Done once all ranks have called it. It alone may overtake the other calls.
Poll start_roll_call();

}  // namespace mpi

namespace nccl {

// Follows what this thread has queued on the GPU so far. What it queues after calling the result
// follows the sum in turn. The host waits for neither.
std::function<void()> start_sum(const at::Tensor& values);

}  // namespace nccl
}  // namespace boxwright::comm
