#include "models/regions/box_stage.h"

namespace boxwright {

void RegionOptions::describe(Schema& schema) {
  schema.field("side", side, "Bins along each side of a region's crop").between(1, 64);
  schema.field("pool", pool, "The crop is then cut to the greatest of each square of so many")
      .between(1, 8);
  if (has_hidden_layers) {
    schema.field("width", width, "Units in each of a stage's two hidden layers")
        .multiple_of(8)
        .between(8, 8192);
  }
  schema
      .field("match_ious", match_ious,
             "For each stage, the overlap from which a region learns an object")
      .between(0.01, 1);
  schema.field("box_by_class", box_by_class, "Whether the last stage gives each class its own box");
  sampling.describe(schema);
  schema.group("coder", coder);
  schema.field("class_weight", class_weight, "Weight of the class loss").at_least(0);
  box.describe(schema);
}

// Later stages make finer corrections, so their codes are scaled up, and their losses down.
BoxStage::BoxStage(const Scope& scope, const RegionOptions& options, size_t index, int64_t inputs,
                   int64_t classes)
    : match_iou_(options.match_ious[index]),
      coder_{options.coder.centre_scale * static_cast<double>(index + 1),
             options.coder.side_scale * static_cast<double>(index + 1)},
      box_loss_(options.box),
      weight_(std::exp2(-static_cast<double>(index))),
      class_weight_(options.class_weight),
      box_by_class_(options.box_by_class && index + 1 == options.match_ious.size()),
      classes_((scope / "class").by_class({1, 1}),
               options.has_hidden_layers ? options.width : inputs, 1 + classes),
      boxes_((scope / "box").by_class({box_by_class_ ? 1 : 0}),
             options.has_hidden_layers ? options.width : inputs,
             4 * (box_by_class_ ? classes : 1)) {
  if (!options.has_hidden_layers) return;
  for (const int64_t before : {inputs, int64_t{options.width}}) {
    const Scope layer = scope / "hidden" / hidden_.size();
    const at::Tensor weight = layer.weight({options.width, before});
    hidden_.emplace_back(weight, layer.constant("bias", options.width, 0, Role::offset));
  }
}

BoxStage::Answers BoxStage::operator()(at::Tensor features, const ops::Rows& rows) const {
  for (const auto& [weight, bias] : hidden_)
    features = ops::linear(features, weight, bias, Activation::relu);
  return {rows.padded(classes_(features)),
          rows.padded(boxes_(features).reshape({features.size(0), -1, 4}))};
}

at::Tensor BoxStage::boxes(const Answers& answers, const at::Tensor& regions) const {
  return coder_.decode(answers.codes.detach(), regions.unsqueeze(2));
}

at::Tensor BoxStage::match(const at::Tensor& regions, const at::Tensor& is_real,
                           const ops::LabelledBoxes& objects, const at::Tensor& ignored) const {
  const ops::Thresholds rule{match_iou_, match_iou_, ops::Thresholds::Rescue::none};
  return at::where(is_real, ops::match_anchors(regions, objects, ignored, rule), ops::kIgnored);
}

std::pair<at::Tensor, at::Tensor> BoxStage::loss(const Answers& answers, const at::Tensor& regions,
                                                 const at::Tensor& matches,
                                                 const ops::LabelledBoxes& objects) const {
  const at::Tensor labels = objects.labels.gather(1, matches.clamp_min(0));
  const at::Tensor columns = at::where(matches >= 0, labels + 1, 0).unsqueeze(2);
  const at::Tensor of_classes = -answers.logits.log_softmax(2).gather(2, columns).squeeze(2);
  const at::Tensor codes = box_by_class_
                               ? answers.codes.take_along_dim(labels.unsqueeze(2).unsqueeze(3), 2)
                               : answers.codes;
  const at::Tensor of_boxes =
      matched_box_losses(box_loss_, coder_, codes.squeeze(2), regions, matches, objects.boxes);
  return {mean_over_sample(of_classes, matches) * (weight_ * class_weight_),
          mean_over_sample(of_boxes, matches) * weight_};
}

}  // namespace boxwright
