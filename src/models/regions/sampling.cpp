#include "models/regions/sampling.h"
#include "comm/tensors.h"
#include "models/draws.h"

namespace boxwright {

void Sampling::describe(Schema& schema) {
  schema.field("samples", count, "How many of an image's are learnt from in a step")
      .between(1, 100000);
  schema.field("positive_share", positive_share, "Up to this share of those match an object")
      .between(0.01, 1);
}

Sample Sampling::operator()(const at::Tensor& matches, const at::Tensor& seeds) const {
  const int64_t candidates = matches.size(1);
  const at::Tensor keys = random_keys(seeds, candidates);
  const auto [positive_ranks, positives] =
      at::where(matches >= 0, keys + kRandomKeys, -1)
          .topk(std::clamp<int64_t>(most_positives(), 1, candidates));
  const at::Tensor negative_ranks = at::where(matches == ops::kBackground, keys, -1);
  const auto [ranks, rows] = negative_ranks.scatter_reduce(1, positives, positive_ranks, "amax")
                                 .topk(std::min<int64_t>(count, candidates));
  return {rows, at::where(ranks >= 0, matches.gather(1, rows), ops::kIgnored)};
}

at::Tensor mean_over_sample(const at::Tensor& losses, const at::Tensor& matches) {
  const at::Tensor counts = matches != ops::kIgnored;
  return (losses * counts).sum() / comm::total(counts.sum()).clamp_min(1);
}

at::Tensor matched_box_losses(const BoxLoss& loss, const BoxCoder& coder, const at::Tensor& codes,
                              const at::Tensor& starts, const at::Tensor& matches,
                              const at::Tensor& truth) {
  const at::Tensor is_match = matches >= 0;
  // An empty box has no code, and a loss that is not a number cannot be masked.
  const auto or_unit_box = [&](const at::Tensor& boxes) {
    return at::where(is_match.unsqueeze(2), boxes, at::arange(4, boxes.options())).flatten(0, 1);
  };
  const at::Tensor wanted = truth.take_along_dim(matches.clamp_min(0).unsqueeze(2), 1);
  return loss(codes.flatten(0, 1), or_unit_box(starts), or_unit_box(wanted), coder)
             .view(matches.sizes()) *
         is_match;
}

}  // namespace boxwright
