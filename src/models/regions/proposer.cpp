#include "models/regions/proposer.h"

#include <c10/core/GradMode.h>

#include "core/error.h"

namespace boxwright {
namespace {

constexpr int64_t kValues = 5;

// [B * S, 9 * C]: the 3x3 pixels around cells [B, S] of a map. Zeros for a cell that it has not.
at::Tensor neighbourhoods(const at::Tensor& map, const at::Tensor& cells) {
  const int64_t height = map.size(2);
  const int64_t width = map.size(3);
  const at::Tensor around = at::arange(9, cells.options());
  const at::Tensor centres = cells.unsqueeze(2);
  const at::Tensor y = centres.floor_divide(width) + around.floor_divide(3) - 1;
  const at::Tensor x = centres % width + around % 3 - 1;
  const at::Tensor is_inside = (centres >= 0) & (centres < height * width) & (y >= 0) &
                               (y < height) & (x >= 0) & (x < width);
  const at::Tensor images = at::arange(map.size(0), cells.options()).view({-1, 1, 1});
  const at::Tensor pixels = ((images * height + y) * width + x) * is_inside;
  return (map.permute({0, 2, 3, 1}).flatten(0, 2).index_select(0, pixels.flatten()) *
          is_inside.view({-1, 1}).to(map.scalar_type()))
      .view({cells.numel(), -1});
}

at::Tensor with_rows(const at::Tensor& values, int64_t rows) {
  std::vector<int64_t> pads(2 * (values.dim() - 1));
  pads.back() = rows - values.size(1);
  return at::constant_pad_nd(values, pads);
}

}  // namespace

void ProposerOptions::describe(Schema& schema) {
  schema.field("width", width, "Channels in the first stage's hidden layer")
      .multiple_of(8)
      .between(8, 2048);
  schema.group("anchors", anchors);
  schema.choice(
      "border", border, {"keep", "clip", "drop"},
      "Anchors over the input's edge stay, are cut, or are dropped in training and cut otherwise");
  schema.group("coder", coder);
  schema.field("match_iou", matching.positive, "Overlap from which an anchor learns an object")
      .between(0, 1);
  schema.field("background_iou", matching.negative, "Overlap below which it learns the background")
      .between(0, 1);
  sampling.describe(schema);
  schema.field("class_weight", class_weight, "Weight of the loss of objectness").at_least(0);
  box.describe(schema);
  schema
      .field("candidates", candidates,
             "Each map's best boxes, which go into NMS; auto is the count, or at least 1,000")
      .between(1, 100000);
  schema.field("nms_iou", max_iou, "Overlap above which the weaker of two is dropped")
      .between(0, 1);
  schema
      .field("count", count,
             "Boxes that go on to the second stage; auto is three times model.max_detections")
      .between(1, 100000);
  schema.field("training_candidates", training_candidates, "The candidates in training")
      .between(1, 100000);
  schema.field("training_count", training_count, "The count in training").between(1, 100000);
}

Proposer::Proposer(const Scope& scope, const ProposerOptions& options, int first_level,
                   const Channels& channels)
    : options_(options),
      anchors_(options.anchors, first_level, channels.size()),
      per_cell_(anchors_.per_cell(0)),
      hidden_(biased_conv(scope / "conv", {channels[0], options.width, 3}, Activation::relu)),
      answers_(scope, Answers::Form::pointwise, options.width, per_cell_, kValues) {
  if (options.matching.negative > options.matching.positive)
    throw InputError(
        "model.proposals.background_iou is above model.proposals.match_iou. Lower it.");
  if (anchors_.per_cell(channels.size() - 1) != per_cell_)
    throw InputError(
        "The maps share a head, and need as many anchors each. Remove "
        "model.proposals.anchors.reduce_first.");
}

at::Tensor Proposer::anchors(const Batch& batch, const Maps& maps, bool training) const {
  using Border = ProposerOptions::Border;
  at::Tensor all = anchors_.boxes(batch.size(), maps);
  if (options_.border == Border::keep) return all;
  const at::Tensor cut = clipped(all, Batch{batch.images}.limits()[0]);
  return training && options_.border == Border::drop ? cut * (cut == all).all(1, /*keepdim=*/true)
                                                     : cut;
}

ops::LabelledBoxes Proposer::propose(const Maps& maps, const at::Tensor& anchors,
                                     const at::Tensor& limits, int64_t max_detections,
                                     bool training) const {
  constexpr double kLeastSide = 1e-3;
  const c10::NoGradGuard no_gradients;
  const int wanted = options_.count.value_or(static_cast<int>(3 * max_detections));
  const int64_t rows =
      std::min<int64_t>(training ? options_.training_candidates
                                 : options_.candidates.value_or(std::max(wanted, 1000)),
                        maps[0].size(2) * maps[0].size(3) * per_cell_);
  // Boxes suppress only those of their own map, so each map counts as a class.
  std::vector<at::Tensor> boxes;
  std::vector<at::Tensor> scores;
  for (int64_t first = 0; const at::Tensor& map : maps) {
    const at::Tensor answers = answers_({hidden_}, map, /*training=*/false);
    const int64_t count = answers.size(1);
    // Flat parts of an image give equal logits, which topk would leave in any order.
    const auto [sorted, order] =
        answers.slice(2, 4, kValues).flatten(1).sort(/*stable=*/true, 1, /*descending=*/true);
    const at::Tensor logits = sorted.slice(1, 0, std::min(rows, count));
    const at::Tensor best = order.slice(1, 0, std::min(rows, count));
    const at::Tensor starts = anchors.narrow(0, first, count)
                                  .index_select(0, best.flatten())
                                  .reshape({-1, best.size(1), 4});
    const at::Tensor codes = answers.take_along_dim(best.unsqueeze(2), 1).slice(2, 0, 4);
    const at::Tensor found = clipped(options_.coder.decode(codes, starts), limits);
    boxes.push_back(with_rows(found, rows).unsqueeze(2));
    scores.push_back(
        with_rows(unless_thinner(logits.sigmoid(), found, kLeastSide), rows).unsqueeze(2));
    first += count;
  }
  const int64_t limit =
      std::min<int64_t>(training ? options_.training_count : wanted, rows * std::ssize(maps));
  return ops::nms(at::cat(boxes, 2), at::cat(scores, 2), {options_.max_iou, 0, limit}).objects;
}

NamedTensors Proposer::answer_sample(const Maps& maps, const at::Tensor& anchors,
                                     const Batch& batch) const {
  const Targets& targets = batch.targets;
  const auto [rows, matches] = options_.sampling(
      ops::match_anchors(anchors, targets.objects, targets.ignored.boxes, options_.matching)
          .masked_fill_(sides_of(anchors).amin(1) <= 0, ops::kIgnored),
      batch.seeds);
  at::Tensor pixels;
  for (at::Tensor cells = rows.floor_divide(per_cell_); const at::Tensor& map : maps) {
    const at::Tensor own = neighbourhoods(map, cells);
    pixels = pixels.defined() ? pixels + own : own;
    cells = cells - map.size(2) * map.size(3);
  }
  const at::Tensor hidden = ops::linear(pixels, hidden_.weight.permute({0, 2, 3, 1}).flatten(1),
                                        hidden_.bias, Activation::relu);
  const at::Tensor answers =
      answers_({}, hidden.view({hidden.size(0), -1, 1, 1}), /*training=*/true)
          .take_along_dim((rows % per_cell_).view({-1, 1, 1}), 1);
  return {{"anchors.rows", rows},
          {"anchors.boxes", at::embedding(anchors, rows)},
          {"anchors.matches", matches},
          {"anchors.answers", answers.view({rows.size(0), -1, kValues})}};
}

NamedTensors Proposer::loss(const NamedTensors& outputs, const Targets& targets) const {
  const at::Tensor& matches = outputs.at("anchors.matches");
  const at::Tensor& answers = outputs.at("anchors.answers");
  const at::Tensor logits = answers.select(2, 4);
  const at::Tensor of_boxes =
      matched_box_losses(options_.box, options_.coder, answers.slice(2, 0, 4),
                         outputs.at("anchors.boxes"), matches, targets.objects.boxes);
  return {{"proposal_class",
           mean_over_sample(-at::log_sigmoid(at::where(matches >= 0, logits, -logits)), matches) *
               options_.class_weight},
          {"proposal_box", mean_over_sample(of_boxes, matches)}};
}

}  // namespace boxwright
