#include "comm/gradients.h"

#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <ranges>

#include "comm/ranks.h"

namespace boxwright::comm {
namespace {

struct Hook : torch::autograd::PostAccumulateGradHook {
  explicit Hook(std::function<void()> given) : call(std::move(given)) {}
  void operator()(const at::Tensor& /*tensor*/) override { call(); }

  std::function<void()> call;
};

}  // namespace

GradientSums::GradientSums(const std::vector<at::Tensor>& learnt) {
  // Small enough that a mobile network has several, and large enough to fill a network's link.
  constexpr size_t kBucketBytes = size_t{4} << 20U;
  if (is_alone()) return;
  for (size_t bytes = kBucketBytes; const at::Tensor& tensor : std::views::reverse(learnt)) {
    if (bytes >= kBucketBytes) {
      buckets_.emplace_back();
      bytes = 0;
    }
    bytes += tensor.nbytes();
    buckets_.back().learnt.push_back(tensor);
    torch::autograd::impl::set_post_acc_grad_hooks(
        tensor, std::make_unique<Hook>([this, bucket = buckets_.size() - 1] { arrive(bucket); }));
  }
  for (Bucket& bucket : buckets_) bucket.arena = Arena(bucket.learnt, learnt[0].options());
}

GradientSums::~GradientSums() {
  for (const Bucket& bucket : buckets_) {
    for (const at::Tensor& tensor : bucket.learnt)
      torch::autograd::impl::set_post_acc_grad_hooks(tensor, nullptr);
  }
}

void GradientSums::sum_during(const std::function<void()>& backward) {
  const auto disarm = c10::make_scope_exit([this] {
    sent_.clear();
    for (Bucket& bucket : buckets_) bucket.awaited = 0;
  });
  for (Bucket& bucket : buckets_) bucket.awaited = bucket.learnt.size();
  backward();
  TORCH_CHECK(sent_.size() == buckets_.size(), "a parameter got no gradient");
  for (const Sum& sum : sent_) sum.finish();
}

void GradientSums::arrive(size_t bucket) {
  if (buckets_[bucket].awaited == 0) return;  // An earlier pass of the step.
  --buckets_[bucket].awaited;
  while (sent_.size() < buckets_.size() && buckets_[sent_.size()].awaited == 0)
    send(buckets_[sent_.size()]);
  if (!sent_.empty()) sent_.back().nudge();
}

void GradientSums::send(const Bucket& bucket) {
  const c10::NoGradGuard no_gradients;
  std::vector<at::Tensor> gradients;
  gradients.reserve(bucket.learnt.size());
  for (size_t i = 0; i < bucket.learnt.size(); ++i)
    gradients.push_back(std::exchange(bucket.learnt[i].mutable_grad(), bucket.arena.views[i]));
  at::_foreach_copy_(bucket.arena.views, gradients);
  sent_.emplace_back(bucket.arena.flat);
}

}  // namespace boxwright::comm
