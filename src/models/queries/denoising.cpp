#include "models/queries/denoising.h"

#include "models/draws.h"
#include "models/queries/frames.h"

namespace boxwright {

void DenoisingOptions::describe(Schema& schema) {
  const Field& count =
      schema.field("pairs", pairs, "Pairs of extra queries in training, made from the objects")
          .between(0, 1000);
  schema.field("label_noise", label_noise, "Share of those that get a class at random")
      .between(0, 1)
      .unless_zero(count);
  schema.field("box_noise", box_noise, "How far their edges move, in halves of a side")
      .between(0, 4)
      .unless_zero(count);
}

Denoising::Denoising(const DenoisingOptions& options, const Batch& batch, const at::Tensor& boxes,
                     const at::Tensor& embeddings, int64_t ordinary_queries) {
  const ops::LabelledBoxes& truth = batch.targets.objects;
  const int64_t images = boxes.size(0);
  const int64_t extras = 2 * int64_t{options.pairs};
  const at::Tensor pairs = at::arange(options.pairs, truth.counts.options());
  const at::Tensor counts = truth.counts.clamp(1, options.pairs).unsqueeze(1);
  const at::Tensor groups = pairs.floor_divide(counts);
  const at::Tensor is_used =
      ((groups + 1) * counts <= options.pairs) & (truth.counts > 0).unsqueeze(1);
  objects = at::where(is_used, pairs % counts, -1);

  const at::Tensor both_groups = groups.repeat({1, 2});
  extras_see = at::constant_pad_nd(both_groups.unsqueeze(2) == both_groups.unsqueeze(1),
                                   {ordinary_queries, 0}, 1)
                   .unsqueeze(1);

  // For each query: four distances, four directions, whether its class changes, and to which.
  constexpr int64_t kDraws = 10;
  const at::Tensor keys = random_keys(batch.seeds, extras * kDraws).view({images, extras, kDraws});
  const at::Tensor draws = keys.to(boxes.scalar_type()) / static_cast<double>(kRandomKeys);
  const at::Tensor rows = objects.relu().repeat({1, 2});
  const at::Tensor labels =
      at::where(draws.select(2, 8) < options.label_noise, keys.select(2, 9) % embeddings.size(0),
                truth.labels.gather(1, rows));
  const at::Tensor own = boxes.take_along_dim(rows.unsqueeze(2), 1);
  const at::Tensor is_second = (at::arange(extras, pairs.options()) >= options.pairs).unsqueeze(1);
  const at::Tensor moves = (draws.slice(2, 0, 4) + is_second) *
                           (draws.slice(2, 4, 8) - 0.5).sign() * sides_of(own).repeat({1, 1, 2}) *
                           (options.box_noise / 2);
  queries = {embeddings.index_select(0, labels.flatten()).view({images, extras, -1}),
             frames_of((own + moves).clamp(0, 1)).logit(1e-5)};
}

}  // namespace boxwright
