#include <c10/core/Event.h>
#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <cstring>

#include "comm/ranks.h"
#include "comm/transport.h"
#include "core/error.h"

namespace boxwright::comm::nccl {
namespace {

void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw Failure("The GPUs cannot talk: {}. NCCL_DEBUG=INFO makes NCCL say more.",
                ncclGetErrorString(result));
}

ncclComm_t connect() {
  ncclUniqueId id{};
  if (is_first()) check(ncclGetUniqueId(&id));
  std::memcpy(&id, from_first({id.internal, sizeof id.internal}).data(), sizeof id);
  ncclComm_t communicator = nullptr;
  check(ncclCommInitRank(&communicator, place().ranks, id, place().rank));
  return communicator;
}

ncclDataType_t type_of(const at::Tensor& values) {
  if (values.scalar_type() == at::kLong) return ncclInt64;
  if (values.scalar_type() == at::kDouble) return ncclFloat64;
  TORCH_CHECK(values.scalar_type() == at::kFloat, "ranks cannot add up ", values.scalar_type());
  return ncclFloat32;
}

}  // namespace

std::function<void()> start_sum(const at::Tensor& values) {
  // One communicator on one stream: two that run at once can deadlock.
  static const ncclComm_t communicator = connect();
  static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool(/*isHighPriority=*/true);
  c10::Event ready(c10::kCUDA);
  ready.record(c10::cuda::getCurrentCUDAStream());
  ready.block(stream);
  check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), type_of(values),
                      ncclSum, communicator, stream.stream()));
  const auto done = std::make_shared<c10::Event>(c10::kCUDA);
  done->record(stream);
  return [done, values] { done->block(c10::cuda::getCurrentCUDAStream(values.device().index())); };
}

}  // namespace boxwright::comm::nccl
