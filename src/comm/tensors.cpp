#include "comm/tensors.h"

#include <torch/csrc/autograd/custom_function.h>

#include "comm/ranks.h"
#include "comm/transport.h"

namespace boxwright::comm {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

thread_local bool is_together = false;
thread_local bool are_norms_shared = false;

at::Tensor summed(const at::Tensor& own) {
  at::Tensor all = own.clone(at::MemoryFormat::Contiguous);
  Sum(all).finish();
  return all;
}

// Every rank's loss reads the total, so each share has the sum of their gradients.
struct Total : torch::autograd::Function<Total> {
  static at::Tensor forward(AutogradContext* /*context*/, const at::Tensor& own) {
    return summed(own);
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& of_outputs) {
    return {summed(of_outputs[0])};
  }
};

}  // namespace

Sum::Sum(const at::Tensor& values) {
  if (is_alone()) return;
  TORCH_CHECK(values.is_contiguous(), "ranks cannot add up a tensor of strides ", values.strides());
  if (values.is_cpu()) {
    poll_ = mpi::start_sum(values);
  } else {
    follow_ = nccl::start_sum(values);
  }
}

void Sum::nudge() const {
  if (poll_) poll_();
}

void Sum::finish() const {
  if (poll_) wait_until(poll_);
  if (follow_) follow_();
}

void copy_from_first(const at::Tensor& tensor) {
  if (is_alone()) return;
  const at::Tensor dense = tensor.detach().cpu().contiguous();
  std::vector<int64_t> lengths(place().ranks);
  lengths[0] = static_cast<int64_t>(dense.nbytes());
  wait_until(mpi::start_gather(dense, lengths));
  if (!is_first()) tensor.detach().copy_(dense);
}

Together::Together(bool shares_norms) {
  is_together = !is_alone();
  are_norms_shared = is_together && shares_norms;
}

Together::~Together() { is_together = are_norms_shared = false; }

at::Tensor total(const at::Tensor& own) { return is_together ? Total::apply(own) : own; }

bool norms_are_shared() { return are_norms_shared; }

}  // namespace boxwright::comm
