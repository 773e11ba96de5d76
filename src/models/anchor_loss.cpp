#include "models/anchor_loss.h"

#include "comm/tensors.h"
#include "ops/rows.h"

namespace boxwright {

void AnchorLoss::describe(Schema& schema) {
  schema.field("match_iou", matching.positive, "Overlap from which an anchor learns an object")
      .between(0, 1);
  schema.field("background_iou", matching.negative, "Overlap below which it learns the background")
      .between(0, 1);
  schema.choice(
      "best_anchor", matching.rescue, {"none", "take", "keep"},
      "An object's best anchor gets no help, is taken by it, or keeps its own best object");
  const Field& name = schema.choice("class", kind, {"focal", "softmax"}, "The loss of the classes");
  schema.field("class_weight", class_weight, "Weight of the class loss").at_least(0);
  schema
      .choice("background", background, {"none", "idle", "learnt"},
              "The background has no logit, one that is always taught 0, or one like a class's")
      .only_with(name, {"focal"});
  schema.field("alpha", alpha, "Weight of a class that is there; the rest have 1 - alpha")
      .between(0, 1)
      .only_with(name, {"focal"});
  schema.field("gamma", gamma, "How much less an easy anchor counts")
      .between(0, 10)
      .only_with(name, {"focal"});
  schema.field("label_smoothing", label_smoothing, "Share of a target that is spread evenly")
      .between(0, 1);
  const Field& mining =
      schema
          .field("negatives_per_match", negatives_per_match,
                 "If not 0, only so many of an image's hardest background anchors count")
          .at_least(0);
  schema.field("least_negatives", least_negatives, "But at least so many do")
      .at_least(0)
      .unless_zero(mining);
  const Field& hard = schema
                          .field("hard_examples", hard_examples,
                                 "If not 0, only so many of an image's anchors count: those that "
                                 "NMS over their class losses keeps")
                          .between(0, 1000000);
  schema.field("hard_example_iou", hard_example_iou, "The overlap of that NMS")
      .between(0, 1)
      .unless_zero(hard);
  schema.choice("divisor", divisor, {"batch", "batch_plus_one", "image", "none"},
                "Losses are divided by the matches in this");
  box.describe(schema);
}

at::Tensor AnchorLoss::class_losses(const at::Tensor& logits, const at::Tensor& labels) const {
  if (kind == Kind::focal) {
    at::Tensor columns = background == Background::none ? labels : labels + 1;
    if (background == Background::idle) columns = columns.masked_fill(labels < 0, -1);
    return ops::focal_loss(logits, columns, {alpha, 1 - alpha, gamma, label_smoothing});
  }
  return at::cross_entropy_loss(logits.flatten(0, 1), labels.flatten() + 1, {}, at::Reduction::None,
                                /*ignore_index=*/-1, label_smoothing)
      .view(labels.sizes());
}

at::Tensor AnchorLoss::hard_ones(const at::Tensor& losses, const at::Tensor& boxes) const {
  const ops::Kept kept =
      ops::nms(boxes, losses.unsqueeze(2),
               {hard_example_iou, 0, std::min<int64_t>(hard_examples, losses.size(1))});
  return at::zeros_like(losses).scatter_add_(1, kept.rows, kept.scores.to(losses.scalar_type())) >
         0;
}

NamedTensors AnchorLoss::operator()(const std::vector<at::Tensor>& logits, const at::Tensor& codes,
                                    const at::Tensor& anchors, const BoxCoder& coder,
                                    const Targets& targets) const {
  const at::Tensor matches =
      ops::match_anchors(anchors, targets.objects, targets.ignored.boxes, matching);  // [B, N]
  at::Tensor is_match = matches >= 0;
  const at::Tensor labels =
      at::where(is_match, targets.objects.labels.gather(1, matches.clamp_min(0)), -1);
  std::vector<at::Tensor> by_level;
  for (int64_t first = 0; const at::Tensor& level : logits) {
    by_level.push_back(class_losses(level, labels.narrow(1, first, level.size(1))));
    first += level.size(1);
  }
  const at::Tensor losses = at::cat(by_level, 1);

  const at::Tensor counts = is_match.sum(1).to(losses.scalar_type());  // [B]
  at::Tensor is_negative = matches == ops::kBackground;
  if (hard_examples > 0) {
    const at::Tensor is_hard = hard_ones(losses.detach() * (matches != ops::kIgnored),
                                         coder.decode(codes.detach(), anchors));
    is_match = is_match & is_hard;
    is_negative = is_negative & is_hard;
  }
  if (negatives_per_match > 0) {
    const at::Tensor wanted = is_match.sum(1).to(counts.scalar_type()) * negatives_per_match;
    is_negative = hardest(losses, is_negative, wanted.clamp_min(least_negatives));
  }
  at::Tensor divisors = at::ones_like(counts);
  if (divisor == Divisor::image) divisors = counts.clamp_min(1) * comm::total(divisors.sum());
  if (divisor == Divisor::batch) divisors *= comm::total(counts.sum()).clamp_min(1);
  if (divisor == Divisor::batch_plus_one) divisors *= comm::total(counts.sum()) + 1;

  const ops::Rows rows = ops::rows_to_run(is_match);
  const at::Tensor objects = rows.images * targets.objects.boxes.size(1) + rows.of(matches).relu();
  const at::Tensor box_losses =
      box(rows.of(codes), anchors.index_select(0, rows.places % anchors.size(0)),
          targets.objects.boxes.flatten(0, 1).index_select(0, objects), coder);
  return {{"class", ((losses * (is_match | is_negative)).sum(1) / divisors).sum() * class_weight},
          {"box", (box_losses * rows.of(is_match) / divisors.index_select(0, rows.images)).sum()}};
}

}  // namespace boxwright
