#include "comm/transport.h"
#include "core/error.h"
#include "device/gpu.h"

namespace boxwright::comm::nccl {

std::function<void()> start_sum(const at::Tensor& /*values*/) {
  throw Failure("{}", gpu::why_none());
}

}  // namespace boxwright::comm::nccl
