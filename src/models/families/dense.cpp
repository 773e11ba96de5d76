// A one-stage detector without anchors. Each point of three maps scores every class, and gives its
// distances to the four edges of a box. A score is trained to be the IoU of that box.

#include "models/light_pyramid.h"
#include "models/losses.h"
#include "models/model.h"
#include "ops/assign.h"

namespace boxwright {
namespace {

struct DenseOptions {
  int width = 64;
  int head_depth = 1;
  int points_per_object = 10;
  double box_weight = 2;
  double label_smoothing = 0;
  double nms_iou = 0.6;
  double min_score = 0.001;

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
    schema.field("nms_iou", nms_iou, "Overlap above which the weaker of two boxes is dropped")
        .between(0, 1);
    schema.field("min_score", min_score, "Score below which a box is never reported").between(0, 1);
  }
};

struct Head {
  Chain tower;
  Linear output;

  // [B, C, H, W] to [B, H * W, outputs].
  at::Tensor operator()(const at::Tensor& map, bool training) const {
    return output(ops::conv_chain(map, tower, training).permute({0, 2, 3, 1}).flatten(1, 2));
  }
};

// The centres of a map's cells, as [H * W, 2].
at::Tensor points_of(const at::Tensor& map, int64_t stride) {
  const auto centres = [&](int64_t count) {
    return (at::arange(count, map.options().dtype(at::kFloat)) + 0.5) * stride;
  };
  return at::stack(at::meshgrid({centres(map.size(3)), centres(map.size(2))}, "xy"), -1)
      .flatten(0, 1);
}

class Dense : public Model {
 public:
  Dense(const ModelContext& context, const DenseOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.backbone.build(context.scope / "backbone", Backbone::Ending::maps)),
        neck_(context.scope / "neck", backbone_->channels(), options.width) {
    // At first, each point gives all classes together a chance of about one in a hundred.
    const double class_bias = std::log(0.01 / static_cast<double>(context.classes));
    const auto tower = [&](const Scope& head) {
      return separable_chain(head / "tower", options.width, options.head_depth);
    };
    for (size_t level = 0; level < kBackboneStrides.size(); ++level) {
      const Scope classes = context.scope / "class_head" / level;
      const Scope boxes = context.scope / "box_head" / level;
      class_heads_.push_back({tower(classes), Linear((classes / "output").by_class(), options.width,
                                                     context.classes, class_bias)});
      box_heads_.push_back({tower(boxes), Linear(boxes / "output", options.width, 4)});
    }
  }

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    constexpr int64_t kCellsPerUnit = 4;
    const auto maps =
        neck_(backbone_->forward(batch.images, mode.training, mode.precision), mode.training);
    std::vector<at::Tensor> logits;
    std::vector<at::Tensor> boxes;
    std::vector<at::Tensor> points;
    for (size_t level = 0; level < maps.size(); ++level) {
      const int64_t unit = kCellsPerUnit * kBackboneStrides[level];
      const at::Tensor distances = at::softplus(box_heads_[level](maps[level], mode.training));
      const at::Tensor outwards = at::tensor({-unit, -unit, unit, unit}).to(distances.options());
      points.push_back(points_of(maps[level], kBackboneStrides[level]));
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
                              /*least_side=*/kBackboneStrides[0] + 1};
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

    const at::Tensor total = quality.sum().clamp_min(1);
    const at::Tensor class_loss =
        quality_focal_loss(logits, wanted_scores).masked_fill(is_ignored, 0);
    const at::Tensor box_loss = (1 - ops::generalized_iou(boxes, wanted_boxes)) * quality;
    return {{"class", class_loss.sum() / total},
            {"box", box_loss.sum() / total * options_.box_weight}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {ops::nms(outputs.at("boxes"), outputs.at("logits").sigmoid(),
                     {options_.nms_iou, options_.min_score, max_detections_}),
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

std::unique_ptr<Family> make_dense_family() {
  return std::make_unique<FamilyOf<Dense, DenseOptions, Task::detection>>();
}

}  // namespace boxwright
