#include "models/anchor_detector.h"
#include "core/error.h"

namespace boxwright {

void AnchorDetectorOptions::describe_after_neck(Schema& schema) {
  schema.field("norm_epsilon", norm_epsilon, "Added to variances in the neck and the heads")
      .between(1e-12, 1);
  schema.group("head", head);
  schema.group("anchors", anchors);
  schema.group("coder", coder);
  schema.group("loss", loss);
  schema.field("clip_after_nms", clips_after_nms,
               "Whether NMS sees whole boxes, as in TensorFlow, or ones cut to the input");
  suppression.describe(schema);
}

AnchorDetector::AnchorDetector(const ModelContext& context, AnchorDetectorOptions options,
                               Ending ending, const MakeNeck& make_neck)
    : options_(std::move(options)),
      max_detections_(context.max_detections),
      backbone_(context.make_backbone(ending)),
      neck_(make_neck(context.scope.with_norm_epsilon(options_.norm_epsilon) / "neck", *backbone_)),
      anchors_(options_.anchors, neck_->first_level, neck_->channels.size()),
      heads_(context.scope.with_norm_epsilon(options_.norm_epsilon), options_.head, neck_->channels,
             anchors_per_cell(), context.classes, options_.loss.has_background(),
             options_.loss.kind == AnchorLoss::Kind::softmax ? 0 : rare_logit(context.classes)) {
  if (options_.loss.matching.negative > options_.loss.matching.positive)
    throw InputError("model.loss.background_iou is above model.loss.match_iou. Lower it.");
  const auto is_own_norm = [](const Parameter& one) {
    return one.role == Role::statistic && !one.name.starts_with("backbone.");
  };
  if (options_.norm_epsilon != AnchorDetectorOptions().norm_epsilon &&
      std::ranges::none_of(context.scope.made_so_far(), is_own_norm))
    throw InputError(
        "model.norm_epsilon has no effect, as neither the neck nor the heads have normalisation. "
        "Remove it.");
}

std::vector<int64_t> AnchorDetector::anchors_per_cell() const {
  std::vector<int64_t> counts(neck_->channels.size());
  for (size_t map = 0; map < counts.size(); ++map) counts[map] = anchors_.per_cell(map);
  return counts;
}

NamedTensors AnchorDetector::forward(const Batch& batch, Mode mode) const {
  const Maps maps =
      (*neck_)(backbone_->forward(batch.images, mode.training, mode.precision, neck_->first_level),
               mode.training);
  const Size input = batch.size();
  NamedTensors outputs{{"anchors", anchors_.boxes(input, maps)}};
  outputs["limits"] = (options_.clips_after_nms ? batch : Batch{batch.images}).limits();
  std::vector<at::Tensor> codes;
  for (size_t level = 0; level < maps.size(); ++level) {
    const AnchorHeads::Outputs answers = heads_(level, maps[level], mode.training);
    outputs[key("logits", level)] = answers.logits;
    codes.push_back(answers.codes);
  }
  outputs["codes"] = at::cat(codes, 1);
  return outputs;
}

std::vector<at::Tensor> AnchorDetector::logits_in(const NamedTensors& outputs) const {
  std::vector<at::Tensor> logits(neck_->channels.size());
  for (size_t level = 0; level < logits.size(); ++level)
    logits[level] = outputs.at(key("logits", level));
  return logits;
}

NamedTensors AnchorDetector::loss(const NamedTensors& outputs, const Targets& targets) const {
  return options_.loss(logits_in(outputs), outputs.at("codes"), outputs.at("anchors"),
                       options_.coder, targets);
}

Decoded AnchorDetector::decode(const NamedTensors& outputs) const {
  const at::Tensor logits = at::cat(logits_in(outputs), 1);
  at::Tensor scores =
      options_.loss.kind == AnchorLoss::Kind::softmax ? logits.softmax(2) : logits.sigmoid();
  if (options_.loss.has_background()) scores = scores.slice(2, 1, logits.size(2));
  const at::Tensor whole = options_.coder.decode(outputs.at("codes"), outputs.at("anchors"));
  const at::Tensor cut = clipped(whole, outputs.at("limits"));
  // Results are cut to their image in any case, so those that lie outside it would be empty.
  if (options_.clips_after_nms) scores = unless_thinner(scores, cut.unsqueeze(2), 1e-6);
  return {ops::nms(options_.clips_after_nms ? whole : cut, scores,
                   options_.suppression.rule(max_detections_))};
}

}  // namespace boxwright
