// A one-stage detector without anchors. Each point of three maps scores every class, and gives its
// distances to the four edges of a box. A score is trained to be the IoU of that box. A distance
// may be the mean of a distribution over bins, as in Li et al., "Generalized Focal Loss".

#include "comm/tensors.h"
#include "core/text.h"
#include "models/heads.h"
#include "models/losses.h"
#include "models/necks/light_pyramid.h"
#include "models/presets.h"
#include "models/suppression.h"
#include "ops/assign.h"
#include "ops/rows.h"

namespace boxwright {
namespace {

constexpr int kFirstLevel = 3;

struct DenseOptions {
  int width = 64;
  int head_depth = 1;
  bool shares_heads = false;
  int bins = 0;
  double bin_weight = 0.5;
  int points_per_object = 10;
  double box_weight = 2;
  double label_smoothing = 0;
  SuppressionOptions suppression;

  void describe(Schema& schema) {
    schema.field("width", width, "Channels in the neck and the heads")
        .multiple_of(8)
        .between(8, 1024);
    schema.field("head_depth", head_depth, "Separable convolutions in each head").between(1, 8);
    schema.field("shared_heads", shares_heads, "Whether all maps' heads have the same weights");
    const Field& count =
        schema
            .field("bins", bins,
                   "If not 0, a distance is a distribution over so many whole numbers of cells")
            .multiple_of(2)
            .between(0, 256);
    schema.field("bin_weight", bin_weight, "Weight of the loss of those distributions")
        .at_least(0)
        .unless_zero(count);
    schema.field("points_per_object", points_per_object, "Most points that learn one object")
        .between(1, 100);
    schema.field("box_weight", box_weight, "Weight of the box loss beside the class loss")
        .at_least(0);
    schema.field("label_smoothing", label_smoothing, "Share of a target spread over all classes")
        .between(0, 1);
    suppression.describe(schema);
  }
};

// Maps that share their weights still have their own normalisation, as their statistics differ.
std::vector<Head> make_heads(const Scope& scope, const DenseOptions& options, int64_t values,
                             double bias, ClassRows rows) {
  std::vector<Head> heads;
  for (size_t map = 0; map <= kCoarsestLevel - kFirstLevel; ++map) {
    const Scope own = scope / map;
    if (map == 0 || !options.shares_heads) {
      heads.push_back({separable_chain(own / "tower", options.width, options.head_depth),
                       {own, Answers::Form::pointwise, options.width, 1, values, bias, rows}});
      continue;
    }
    Head head = heads[0];
    for (size_t i = 0; ConvLayer& layer : head.tower)
      layer = with_norm(layer, own / "norm" / i++, options.width, layer.activation);
    heads.push_back(head);
  }
  return heads;
}

class Dense : public Model {
 public:
  Dense(const ModelContext& context, const DenseOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(Ending::maps)),
        neck_(context.scope / "neck", backbone_->channels(kFirstLevel), options.width),
        class_heads_(make_heads(context.scope / "class_head", options, context.classes,
                                rare_logit(context.classes), {1})),
        box_heads_(make_heads(context.scope / "box_head", options,
                              int64_t{4} * std::max(options.bins, 1), 0, {})) {}

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const auto maps =
        neck_(backbone_->forward(batch.images, mode.training, mode.precision, kFirstLevel),
              mode.training);
    std::vector<at::Tensor> logits;
    std::vector<at::Tensor> codes;
    std::vector<at::Tensor> points;
    std::vector<at::Tensor> strides;
    for (size_t level = 0; level < maps.size(); ++level) {
      const int64_t stride = stride_of(kFirstLevel + static_cast<int>(level));
      codes.push_back(box_heads_[level](maps[level], mode.training));
      logits.push_back(class_heads_[level](maps[level], mode.training));
      points.push_back((cells_of(maps[level]) + 0.5) * stride);
      strides.push_back(at::full({codes.back().size(1), 1}, stride, codes.back().options()));
    }
    return {{"logits", at::cat(logits, 1)},
            {"codes", at::cat(codes, 1)},
            {"points", at::cat(points)},
            {"strides", at::cat(strides)}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor& logits = outputs.at("logits");  // [B, N, C]
    const at::Tensor& codes = outputs.at("codes");
    const at::Tensor& strides = outputs.at("strides");  // [N, 1]
    const at::Tensor& points = outputs.at("points");    // [N, 2]
    const ops::Alignment rule{options_.points_per_object, /*score_power=*/0.5, /*iou_power=*/2,
                              /*least_side=*/stride_of(kFirstLevel) + 1};
    const auto [object, quality] =
        ops::assign_aligned(boxes_of(codes.detach(), points, strides), logits.detach().sigmoid(),
                            points, targets.objects, rule);

    // A background point takes the first row, which its quality of zero cancels.
    const at::Tensor row = object.clamp_min(0).unsqueeze(2);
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
    NamedTensors losses{{"class", class_loss.sum() / total}};

    const ops::Rows rows = ops::rows_to_run(object >= 0);
    const at::Tensor cells = rows.places % points.size(0);
    const at::Tensor wanted = rows.of(targets.objects.boxes.take_along_dim(row, 1));
    for (const auto& [name, loss] : box_losses(rows.of(codes), points.index_select(0, cells),
                                               strides.index_select(0, cells), wanted))
      losses[name] = (loss * rows.of(quality)).sum() / total;
    return losses;
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {ops::nms(boxes_of(outputs.at("codes"), outputs.at("points"), outputs.at("strides")),
                     outputs.at("logits").sigmoid(), options_.suppression.rule(max_detections_)),
            {}};
  }

 private:
  static at::Tensor outwards(const at::Tensor& like) {
    return constant(at::tensor({-1, -1, 1, 1}), like.options());
  }

  at::Tensor bin_distances(const at::Tensor& like) const {
    return at::arange(options_.bins, like.options());
  }

  // [..., 4, bins]. Near bins start as the likelier, so that the first boxes are a few cells wide.
  at::Tensor bin_logits(const at::Tensor& codes) const {
    constexpr double kFallPerBin = 0.4;
    std::vector<int64_t> shape = codes.sizes().slice(0, codes.dim() - 1).vec();
    shape.push_back(4);
    shape.push_back(options_.bins);
    return codes.reshape(shape) - bin_distances(codes) * kFallPerBin;
  }

  at::Tensor boxes_of(const at::Tensor& codes, const at::Tensor& points,
                      const at::Tensor& strides) const {
    constexpr int64_t kCellsPerUnit = 4;
    const at::Tensor distances =
        options_.bins > 0 ? (bin_logits(codes).softmax(-1) * bin_distances(codes)).sum(-1)
                          : at::softplus(codes) * kCellsPerUnit;
    return distances * (outwards(codes) * strides) + points.repeat({1, 2});
  }

  // Each is [R], for so many points.
  NamedTensors box_losses(const at::Tensor& codes, const at::Tensor& points,
                          const at::Tensor& strides, const at::Tensor& wanted) const {
    const at::Tensor overlaps = ops::generalized_iou(boxes_of(codes, points, strides), wanted);
    NamedTensors losses{{"box", (1 - overlaps) * options_.box_weight}};
    if (options_.bins == 0) return losses;
    const at::Tensor distances =
        ((wanted - points.repeat({1, 2})) * outwards(codes) / strides).clamp(0, options_.bins - 1);
    // The two bins around a distance share it, so that their mean is exact.
    const at::Tensor shares = (1 - (distances.unsqueeze(2) - bin_distances(codes)).abs()).relu();
    losses["bins"] =
        (shares * bin_logits(codes).log_softmax(2)).sum(2).mean(1) * -options_.bin_weight;
    return losses;
  }

  DenseOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  LightPyramid neck_;
  std::vector<Head> class_heads_;
  std::vector<Head> box_heads_;
};

// Up to a stride of 4. Pretrained, they have little to learn, and their large maps cost the most.
std::string first_layers_of(const BackboneKind& backbone) {
  std::string mobile = "backbone.conv_stem.*, backbone.bn1.*, backbone.blocks.0.*";
  if (backbone.name == "mobilenetv3_small") return mobile;  // Its first block has a stride too.
  if (backbone.is_mobile) return mobile + ", backbone.blocks.1.*";
  return matches(backbone.name, "resnet[0-9]*")
             ? "backbone.conv1.*, backbone.bn1.*, backbone.layer1.*"
             : "";
}

std::vector<Preset> gfl_presets() {
  std::vector<Preset> all =
      Preset{"gfl",
             "Anchor-free detector with distributions of edges",
             family_of<Dense>(
                 DenseOptions{.width = 96, .head_depth = 2, .shares_heads = true, .bins = 16}),
             {},
             {{"augment.mosaic", "1"},
              {"augment.mosaic_until", "0.9"},
              {"schedule.name", "polynomial"}}}
          .on_every_backbone(
              {"mobilenetv2", "mobilenetv3", "efficientnet_b0", "resnet18", "resnet50"});
  for (Preset& preset : all)
    preset.settings.push_back({"train.freeze_pretrained", first_layers_of(*preset.backbone)});
  return all;
}

}  // namespace

std::vector<Preset> dense_presets() {
  std::vector<Preset> all = gfl_presets();
  std::ranges::move(
      Preset{"dense", "Lighter anchor-free detector", family_of<Dense>(DenseOptions())}
          .on_every_backbone({"mobilenetv2", "mobilenetv3", "efficientnet_b0", "resnet18",
                              "resnet34", "resnet50", "resnet101", "resnet152"}),
      std::back_inserter(all));
  return all;
}

}  // namespace boxwright
