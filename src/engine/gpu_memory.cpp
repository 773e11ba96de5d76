#include "engine/gpu_memory.h"

#include "comm/ranks.h"
#include "core/error.h"
#include "engine/batch_tensors.h"

namespace boxwright {
namespace {

bool fits(const Network& network, const Batch& batch, at::ScalarType precision) {
  try {
    // The second pass finds the first one's gradients in memory, as when they accumulate.
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<at::Tensor> terms;
      const NamedTensors outputs = network.model->forward(batch, {true, precision});
      for (const auto& [name, term] : network.model->loss(outputs, batch.targets))
        terms.push_back(term);
      at::stack(terms).sum().backward();
    }
    return true;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  }
}

}  // namespace

void refuse_as_too_large(const Network& network, std::span<const Batch> parts,
                         at::ScalarType precision) {
  const int64_t images = parts[0].images.size(0);
  for (int64_t fewer = images / 2; fewer > 0; fewer /= 2) {
    if (!fits(network, first_images(parts[0], fewer), precision)) continue;
    throw Failure(
        "The GPU ran out of memory on {} images at once, but {} fit. Start a new run with --batch "
        "{} "
        "train.accumulate={}, which keeps about as many images in a step.",
        images, fewer, fewer * comm::place().ranks, images / fewer * std::ssize(parts));
  }
  throw Failure(
      "The GPU ran out of memory, even on one image. Lower --size, choose a smaller --model, or "
      "end other programs that use it.");
}

}  // namespace boxwright
