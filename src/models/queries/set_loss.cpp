#include "models/queries/set_loss.h"

#include <c10/core/GradMode.h>

#include "comm/tensors.h"
#include "models/losses.h"
#include "models/queries/frames.h"
#include "ops/pairing.h"

namespace boxwright {
namespace {

// Zhang et al., "VarifocalNet": a paired query's score learns its IoU, and counts by that much.
at::Tensor varifocal_losses(const at::Tensor& logits, const at::Tensor& wanted,
                            const at::Tensor& is_punished) {
  constexpr double kBackgroundWeight = 0.75;
  const at::Tensor weights =
      logits.detach().sigmoid().square() * is_punished * kBackgroundWeight + wanted;
  return at::binary_cross_entropy_with_logits(logits, wanted, weights, {}, at::Reduction::None);
}

// [B, M]: cross-entropy against the two moves on either side of the right one, over all four edges.
at::Tensor spread_losses(const at::Tensor& spreads, const at::Tensor& wanted) {
  const at::Tensor moves = edge_moves(wanted.options());
  const at::Tensor below = ((wanted.unsqueeze(3) >= moves).sum(3) - 1).clamp(0, kMoves - 2);
  const at::Tensor low = moves.take(below);
  const at::Tensor share = ((wanted - low) / (moves.take(below + 1) - low)).clamp(0, 1);
  const at::Tensor logs = spreads.log_softmax(3);
  const auto log_at = [&](const at::Tensor& move) {
    return logs.gather(3, move.unsqueeze(3)).squeeze(3);
  };
  return -at::lerp(log_at(below), log_at(below + 1), share).sum(2);
}

// Paired queries are few, so their mean and the others' count by the roots of their numbers.
at::Tensor teaching_loss(const at::Tensor& spreads, const Answer& teacher,
                         const at::Tensor& overlaps, const at::Tensor& is_paired,
                         const at::Tensor& counts) {
  constexpr double kTemperature = 5;
  const at::Tensor taught = (teacher.spreads.detach() / kTemperature).log_softmax(3);
  const at::Tensor losses =
      (taught.exp() * (taught - (spreads / kTemperature).log_softmax(3))).sum({2, 3}) *
      at::where(is_paired, overlaps, teacher.logits.detach().amax(2).sigmoid());
  const at::Tensor kinds = at::stack({is_paired, counts & ~is_paired}).to(losses.scalar_type());
  const at::Tensor roots = (comm::total(kinds.sum({1, 2})) * 4).sqrt();
  return ((kinds * losses).sum({1, 2}) / roots.clamp_min(1)).sum() / roots.sum().clamp_min(1) *
         (kTemperature * kTemperature);
}

}  // namespace

void SetLoss::describe(Schema& schema) {
  schema.field("class_weight", class_weight, "Weight of the class loss").at_least(0);
  schema.field("l1_weight", l1_weight, "Weight of the errors in a box's centre and sides")
      .at_least(0);
  schema.field("giou_weight", giou_weight, "Weight of its loss of generalised IoU").at_least(0);
  schema.field("spread_weight", spread_weight, "Weight of the loss of each edge's distribution")
      .at_least(0);
  schema
      .field("teaching_weight", teaching_weight,
             "Weight of what earlier layers learn from the last one's distributions")
      .at_least(0);
}

Pairs SetLoss::pair_up(const Answer& answer, const ops::LabelledBoxes& objects) {
  const c10::NoGradGuard no_gradients;
  // Pairs of an object and a query are [B, M, Q].
  const at::Tensor scores =
      answer.logits.transpose(1, 2).take_along_dim(objects.labels.unsqueeze(2), 1).sigmoid();
  const at::Tensor focal = 0.75 * scores.square() * (1 - scores + 1e-8).log() -
                           0.25 * (1 - scores).square() * (scores + 1e-8).log();
  const at::Tensor frames = answer.frames.clamp(0, 1);
  const at::Tensor costs =
      2 * focal + 5 * at::cdist(frames_of(objects.boxes), frames, 1) -
      2 * ops::generalized_iou(objects.boxes.unsqueeze(2), boxes_of(frames).unsqueeze(1));
  const at::Tensor queries = ops::cheapest_pairs(costs, objects.counts);
  return {queries.relu(),
          at::where(queries >= 0, at::arange(queries.size(1), queries.options()), -1),
          at::ones({frames.size(0), frames.size(1)}, queries.options().dtype(at::kBool))};
}

NamedTensors SetLoss::operator()(const Answer& answer, const Pairs& pairs,
                                 const SetTargets& targets, const at::Tensor& first_frames,
                                 const Answer* teacher) const {
  const int64_t classes = answer.logits.size(2);
  const at::Tensor is_real = (pairs.objects >= 0).to(answer.logits.scalar_type());
  const at::Tensor total = comm::total(is_real.sum()).clamp_min(1);
  const auto paired = [&](const at::Tensor& values) {
    return values.flatten(2).take_along_dim(pairs.queries.unsqueeze(2), 1);
  };
  const at::Tensor wanted =
      targets.objects.boxes.take_along_dim(pairs.objects.relu().unsqueeze(2), 1);
  const at::Tensor frames = paired(answer.frames).clamp(0, 1);
  const at::Tensor overlaps = ops::iou(boxes_of(frames.detach()), wanted) * is_real;

  const at::Tensor entries =
      pairs.queries * classes + targets.objects.labels.gather(1, pairs.objects.relu());
  const auto by_entry = [&](const at::Tensor& values) {
    return at::zeros_like(answer.logits, at::MemoryFormat::Contiguous)
        .flatten(1)
        .scatter_add_(1, entries, values)
        .view_as(answer.logits);
  };
  const at::Tensor is_wanted = by_entry(is_real) > 0;
  const at::Tensor wanted_scores = by_entry(overlaps);
  const at::Tensor is_ignored = covered_by_class(answer.frames.detach().slice(2, 0, 2).unsqueeze(1),
                                                 targets.ignored, classes);
  const at::Tensor of_classes = varifocal_losses(
      answer.logits, wanted_scores, ~(is_wanted | is_ignored) & pairs.counts.unsqueeze(2));
  const at::Tensor of_boxes = (frames - frames_of(wanted)).abs().sum(2) * l1_weight +
                              (1 - ops::generalized_iou(boxes_of(frames), wanted)) * giou_weight;
  NamedTensors losses{{"class", of_classes.sum() / total * class_weight},
                      {"box", (of_boxes * is_real).sum() / total}};
  if (!answer.spreads.defined()) return losses;

  const at::Tensor of_spreads = spread_losses(paired(answer.spreads).unflatten(2, {4, kMoves}),
                                              moves_to(wanted, paired(first_frames.detach())));
  at::Tensor& edges = losses["edges"] = (of_spreads * overlaps).sum() / total * spread_weight;
  if (teacher != nullptr)
    edges = edges + teaching_loss(answer.spreads, *teacher, wanted_scores.sum(2), is_wanted.any(2),
                                  pairs.counts) *
                        teaching_weight;
  return losses;
}

}  // namespace boxwright
