// A one-stage detector without anchors. Each point of three maps scores every class, and gives its
// distances to the four edges of a box. A score is trained to be the IoU of that box.

#include "comm/tensors.h"
#include "models/heads.h"
#include "models/losses.h"
#include "models/necks/light_pyramid.h"
#include "models/presets.h"
#include "models/suppression.h"
#include "ops/assign.h"

namespace boxwright {
namespace {

constexpr int kFirstLevel = 3;

struct DenseOptions {
  int width = 64;
  int head_depth = 1;
  int points_per_object = 10;
  double box_weight = 2;
  double label_smoothing = 0;
  SuppressionOptions suppression;

  void describe(Schema& schema) {
    schema.field("width", width, "Channels in the neck and the heads")
        .multiple_of(8)
        .between(8, 1024);
    schema.field("head_depth", head_depth, "Separable convolutions in each head").between(1, 8);
    schema.field("points_per_object", points_per_object, "Most points that learn one object")
        .between(1, 100);
    schema.field("box_weight", box_weight, "Weight of the box loss beside the class loss")
        .at_least(0);
    schema.field("label_smoothing", label_smoothing, "Share of a target spread over all classes")
        .between(0, 1);
    suppression.describe(schema);
  }
};

class Dense : public Model {
 public:
  Dense(const ModelContext& context, const DenseOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(Ending::maps)),
        neck_(context.scope / "neck", backbone_->channels(kFirstLevel), options.width) {
    const auto head = [&](const Scope& scope, int64_t values, double bias, ClassRows rows) {
      return Head{separable_chain(scope / "tower", options.width, options.head_depth),
                  {scope, Answers::Form::pointwise, options.width, 1, values, bias, rows}};
    };
    for (size_t map = 0; map <= kCoarsestLevel - kFirstLevel; ++map) {
      class_heads_.push_back(head(context.scope / "class_head" / map, context.classes,
                                  rare_logit(context.classes), {1}));
      box_heads_.push_back(head(context.scope / "box_head" / map, 4, 0, {}));
    }
  }

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    constexpr int64_t kCellsPerUnit = 4;
    const auto maps =
        neck_(backbone_->forward(batch.images, mode.training, mode.precision, kFirstLevel),
              mode.training);
    std::vector<at::Tensor> logits;
    std::vector<at::Tensor> boxes;
    std::vector<at::Tensor> points;
    for (size_t level = 0; level < maps.size(); ++level) {
      const int64_t stride = stride_of(kFirstLevel + static_cast<int>(level));
      const int64_t unit = kCellsPerUnit * stride;
      const at::Tensor distances = at::softplus(box_heads_[level](maps[level], mode.training));
      const at::Tensor outwards =
          constant(at::tensor({-unit, -unit, unit, unit}), distances.options());
      points.push_back((cells_of(maps[level]) + 0.5) * stride);
      boxes.push_back(distances * outwards + points.back().repeat({1, 2}));
      logits.push_back(class_heads_[level](maps[level], mode.training));
    }
    return {
        {"logits", at::cat(logits, 1)}, {"boxes", at::cat(boxes, 1)}, {"points", at::cat(points)}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor& logits = outputs.at("logits");  // [B, N, C]
    const at::Tensor& boxes = outputs.at("boxes");    // [B, N, 4]
    const at::Tensor& points = outputs.at("points");  // [N, 2]
    const ops::Alignment rule{options_.points_per_object, /*score_power=*/0.5, /*iou_power=*/2,
                              /*least_side=*/stride_of(kFirstLevel) + 1};
    const auto [object, quality] = ops::assign_aligned(boxes.detach(), logits.detach().sigmoid(),
                                                       points, targets.objects, rule);

    // A background point takes the first row, which its quality of zero cancels.
    const at::Tensor row = object.clamp_min(0).unsqueeze(2);
    const at::Tensor wanted_boxes = targets.objects.boxes.take_along_dim(row, 1);
    const at::Tensor labels = targets.objects.labels.unsqueeze(2).take_along_dim(row, 1);
    const at::Tensor spread = quality.unsqueeze(2) * options_.label_smoothing;
    const at::Tensor wanted_scores = (spread / logits.size(2))
                                         .repeat({1, 1, logits.size(2)})
                                         .scatter_add_(2, labels, quality.unsqueeze(2) - spread);
    const at::Tensor is_ignored =
        covered_by_class(points, targets.ignored, logits.size(2)) & (wanted_scores == 0);

    const at::Tensor total = comm::total(quality.sum()).clamp_min(1);
    const at::Tensor class_loss =
        quality_focal_loss(logits, wanted_scores).masked_fill(is_ignored, 0);
    const at::Tensor box_loss = (1 - ops::generalized_iou(boxes, wanted_boxes)) * quality;
    return {{"class", class_loss.sum() / total},
            {"box", box_loss.sum() / total * options_.box_weight}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {ops::nms(outputs.at("boxes"), outputs.at("logits").sigmoid(),
                     options_.suppression.rule(max_detections_)),
            {}};
  }

 private:
  DenseOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  LightPyramid neck_;
  std::vector<Head> class_heads_;
  std::vector<Head> box_heads_;
};

}  // namespace

std::vector<Preset> dense_presets() {
  return Preset{"dense", "Anchor-free detector", family_of<Dense>(DenseOptions())}
      .on_every_backbone({"mobilenetv2", "mobilenetv3", "efficientnet_b0", "resnet18", "resnet34",
                          "resnet50", "resnet101", "resnet152"});
}

}  // namespace boxwright
