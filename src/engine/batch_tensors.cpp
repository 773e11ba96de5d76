#include "engine/batch_tensors.h"

#include <c10/core/StreamGuard.h>

namespace boxwright {

std::vector<at::Tensor*> tensors_of(Batch& batch) {
  auto& [objects, ignored, labels, label_weights, masks] = batch.targets;
  std::vector<at::Tensor*> all{&batch.images,   &batch.seeds,    &batch.placed,    &labels,
                               &objects.boxes,  &objects.labels, &objects.counts,  &ignored.boxes,
                               &ignored.labels, &ignored.counts, &masks.stretches, &masks.firsts,
                               &masks.counts,   &label_weights};
  std::erase_if(all, [](const at::Tensor* tensor) { return !tensor->defined(); });
  return all;
}

Batch uploaded(Batch batch, at::Device device) {
  if (device.is_cpu()) return batch;
  // One for all threads: the pool is small, and would soon hand out a stream that is in use.
  static const c10::Stream stream =
      c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device);
  const c10::StreamGuard guard(stream);
  for (at::Tensor* tensor : tensors_of(batch))
    *tensor = tensor->to(device, tensor->scalar_type(), /*non_blocking=*/true);
  stream.synchronize();
  return batch;
}

Capacity capacity_of(const Batch& batch) {
  const Targets& targets = batch.targets;
  return {targets.objects.labels.size(1), targets.ignored.labels.size(1),
          targets.masks.stretches.size(0), targets.masks.most};
}

Batch padded(Batch batch, const Capacity& capacity) {
  const auto pad = [](at::Tensor& tensor, int64_t dimension, int64_t length) {
    std::vector<int64_t> pads(2 * (tensor.dim() - dimension));
    pads.back() = length - tensor.size(dimension);
    tensor = at::constant_pad_nd(tensor, pads);
  };
  auto& [objects, ignored, labels, label_weights, masks] = batch.targets;
  const auto [object_rows, ignored_rows, stretches, most_stretches] = capacity;
  for (at::Tensor* tensor : {&objects.boxes, &objects.labels, &masks.firsts, &masks.counts})
    pad(*tensor, 1, object_rows);
  for (at::Tensor* tensor : {&ignored.boxes, &ignored.labels}) pad(*tensor, 1, ignored_rows);
  pad(masks.stretches, 0, stretches);
  masks.most = most_stretches;
  return batch;
}

Batch first_images(Batch batch, int64_t count) {
  for (at::Tensor* tensor : tensors_of(batch)) {
    if (tensor != &batch.targets.masks.stretches) *tensor = tensor->slice(0, 0, count);
  }
  return batch;
}

}  // namespace boxwright
