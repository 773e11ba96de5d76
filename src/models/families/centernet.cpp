// Zhou et al., "Objects as Points": a heat map of centres for each class, and at each centre an
// object's size and its offset within the cell.

#include "comm/tensors.h"
#include "models/heads.h"
#include "models/losses.h"
#include "models/presets.h"
#include "models/suppression.h"

namespace boxwright {
namespace {

constexpr int64_t kStride = stride_of(kFinestLevel);

struct CenterNetOptions {
  int width = 64;
  BlockOptions blocks;
  double spread_iou = 0.7;
  double class_weight = 1;
  double size_weight = 0.1;
  double offset_weight = 1;
  SuppressionOptions peaks{.max_iou = 1};  // No overlap exceeds 1, so it only picks the best.

  void describe(Schema& schema) {
    schema
        .field("width", width,
               "Channels of the finest map and the heads; each coarser map has twice as many")
        .multiple_of(8)
        .between(8, 512);
    blocks.describe(schema);
    schema.field("spread_iou", spread_iou, "The lower this is, the wider an object's heat spreads")
        .between(0.01, 0.99);
    schema.field("class_weight", class_weight, "Weight of the loss of centres").at_least(0);
    schema.field("size_weight", size_weight, "Weight of the loss of sizes").at_least(0);
    schema.field("offset_weight", offset_weight, "Weight of the loss of offsets").at_least(0);
    peaks.describe_min_score(schema);
  }
};

// The deviation of each object's heat, from its sides [..., 2] in cells. The radius is the paper's
// code's, whose three roots are each halved where the algebra would divide by 2a.
at::Tensor heat_deviation(const at::Tensor& sides, double iou) {
  const at::Tensor sum = sides.sum(-1);
  const at::Tensor area = sides.prod(-1);
  const auto root = [](double a, const at::Tensor& b, const at::Tensor& c) {
    return ((b.square() - 4 * a * c).sqrt() - b) / 2;
  };
  const at::Tensor radius =
      at::stack({root(1, -sum, area * (1 - iou) / (1 + iou)), root(4, -2 * sum, (1 - iou) * area),
                 root(4 * iou, 2 * iou * sum, (iou - 1) * area)})
          .amin(0);
  return (2 * radius.floor() + 1) / 6;
}

// [B, N, C] for cells [N, 2]. It takes a few objects at a time, so that crowds fit in memory.
at::Tensor heat_of(const at::Tensor& cells, const at::Tensor& centres, const at::Tensor& deviations,
                   const at::Tensor& labels, const at::Tensor& is_real, int64_t classes) {
  constexpr int64_t kObjectsAtOnce = 32;
  const at::Tensor heat = at::zeros({centres.size(0), classes, cells.size(0)}, centres.options());
  for (int64_t first = 0; first < centres.size(1); first += kObjectsAtOnce) {
    const auto some = [&](const at::Tensor& values) {
      return values.slice(1, first, first + kObjectsAtOnce).unsqueeze(2);
    };
    const auto along = [&](int64_t axis) {
      return (cells.select(1, axis) - some(centres.select(2, axis))).square_();
    };
    const at::Tensor bumps = along(0)
                                 .add_(along(1))
                                 .div_(-2 * some(deviations).square())
                                 .clamp_min_(-50)
                                 .exp_()
                                 .mul_(some(is_real));
    heat.scatter_reduce_(1, some(labels).expand_as(bumps), bumps, "amax");
  }
  return heat.transpose(1, 2);
}

class CenterNet : public Model {
 public:
  CenterNet(const ModelContext& context, const CenterNetOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(Ending::maps)) {
    const Channels inputs = backbone_->channels(kFinestLevel);
    const int stacks = backbone_->stacks();
    for (int stack = 0; stack < std::max(stacks, 1); ++stack) {
      const Scope scope = stack + 1 < stacks ? context.scope / "early" / stack : context.scope;
      const int64_t channels = stacks > 0 ? inputs[0] : options.width;
      heads_.push_back({make_head(scope / "class_head", channels, context.classes,
                                  rare_logit(context.classes), {1}),
                        make_head(scope / "box_head", channels, 4, 0, {})});
    }
    if (stacks > 0) return;
    for (size_t i = 0; i < inputs.size(); ++i) {
      // A map has the width of the one that it is about to be added to.
      const auto width_of = [&](size_t map) {
        return options.width * stride_of(static_cast<int>(std::min(map, inputs.size() - 2)));
      };
      const Scope level = context.scope / "neck" / i;
      laterals_.push_back(
          {conv_layer(level / "lateral", {inputs[i], width_of(i)}, Activation::none)});
      mixers_.push_back(i + 1 < inputs.size()
                            ? options.blocks.block(level / "mixer", width_of(i),
                                                   width_of(std::max<size_t>(i, 1) - 1))
                            : Chain());
    }
  }

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    const Maps maps = maps_for_heads(batch, mode);
    NamedTensors outputs{{"cells", cells_of(maps[0])}};
    for (size_t i = 0; i < maps.size(); ++i) {
      const at::Tensor logits = heads_[i].heat(maps[i], mode.training);
      const at::Tensor codes = heads_[i].box(maps[i], mode.training);
      // Sizes run to many cells, which would take the last layer long to grow to.
      constexpr double kCellsPerUnit = 8;
      outputs[key("logits", i)] =
          logits.reshape({-1, maps[i].size(2), maps[i].size(3), logits.size(2)});
      outputs[key("offsets", i)] = codes.slice(2, 0, 2);
      outputs[key("sides", i)] = codes.slice(2, 2, 4) * kCellsPerUnit;
    }
    return outputs;
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor& logits = outputs.at(key("logits", 0));  // [B, H, W, C]
    const at::Tensor& cells = outputs.at("cells");            // [N, 2]
    const auto& [boxes, labels, counts] = targets.objects;
    const at::Tensor is_real = targets.objects.is_real();
    const at::Tensor centres = centres_of(boxes) / kStride;
    const at::Tensor sides = sides_of(boxes) / kStride;
    const at::Tensor own_cells = at::minimum(centres.floor(), cells[-1]);
    const at::Tensor heat = heat_of(cells, own_cells, heat_deviation(sides, options_.spread_iou),
                                    labels, is_real, logits.size(3));
    const at::Tensor is_ignored =
        covered_by_class((cells + 0.5) * kStride, targets.ignored, logits.size(3)) & (heat < 1);

    const at::Tensor total = comm::total(counts.sum()).clamp_min(1);
    const at::Tensor index = (own_cells.select(2, 1) * logits.size(2) + own_cells.select(2, 0))
                                 .to(at::kLong)
                                 .unsqueeze(2);
    const auto error = [&](const std::string& name, const at::Tensor& wanted) {
      return ((outputs.at(name).take_along_dim(index, 1) - wanted).abs().sum(2) * is_real).sum();
    };
    std::vector<at::Tensor> of_classes;
    std::vector<at::Tensor> of_boxes;
    for (size_t i = 0; i < heads_.size(); ++i) {
      of_classes.push_back(
          penalty_reduced_focal_loss(outputs.at(key("logits", i)).flatten(1, 2), heat)
              .masked_fill(is_ignored, 0)
              .sum());
      of_boxes.push_back(error(key("sides", i), sides) * options_.size_weight +
                         error(key("offsets", i), centres - own_cells) * options_.offset_weight);
    }
    return {{"class", at::stack(of_classes).mean() / total * options_.class_weight},
            {"box", at::stack(of_boxes).mean() / total}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    const auto last = [&](const char* name) { return outputs.at(key(name, heads_.size() - 1)); };
    const at::Tensor logits = last("logits").permute({0, 3, 1, 2});
    const at::Tensor peaks =
        logits.sigmoid() * (logits >= at::max_pool2d(logits, {3, 3}, {1, 1}, {1, 1}));
    const at::Tensor boxes =
        box_around(last("offsets") + outputs.at("cells"), last("sides").relu()) * kStride;

    return {ops::nms(boxes, peaks.permute({0, 2, 3, 1}).flatten(1, 2),
                     options_.peaks.rule(max_detections_)),
            {}};
  }

 private:
  struct Heads {
    Head heat;
    Head box;
  };

  // A stacked backbone's own, or else the one that the neck makes.
  Maps maps_for_heads(const Batch& batch, Mode mode) const {
    const int stacks = backbone_->stacks();
    Maps maps = backbone_->forward(batch.images, mode.training, mode.precision, kFinestLevel,
                                   stacks > 0 ? kFinestLevel + stacks - 1 : kCoarsestLevel);
    if (stacks > 0) {
      for (at::Tensor& map : maps) map = map.slice(1, 0, maps.back().size(1));
      return maps;
    }
    at::Tensor map;
    for (size_t i = maps.size(); i-- > 0;) {
      map = ops::conv_chain(maps[i], laterals_[i], mode.training,
                            map.defined() ? upsampled(map, maps[i]) : map);
      map = run(mixers_[i], map, mode.training);
    }
    return {map};
  }

  Head make_head(const Scope& scope, int64_t inputs, int64_t values, double bias,
                 ClassRows rows) const {
    const int64_t width = options_.width;
    return {options_.blocks.block(scope / "tower", inputs, width),
            {scope, Answers::Form::pointwise, width, 1, values, bias, rows}};
  }

  CenterNetOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  std::vector<Heads> heads_;
  std::vector<Chain> laterals_;
  std::vector<Chain> mixers_;
};

}  // namespace

std::vector<Preset> centernet_presets() {
  std::vector<Preset> all =
      Preset{"centernet", "CenterNet", family_of<CenterNet>(CenterNetOptions()), 0.004}
          .on_every_backbone({"mobilenetv2", "resnet18", "resnet50", "resnetv2_50", "hourglass104"},
                             /*takes_stacked=*/true);
  for (Preset& preset : all) {
    if (preset.backbone->is_mobile) preset.settings.push_back({"model.separable", "true"});
    if (preset.backbone->is_stacked) preset.settings.push_back({"model.width", "256"});
  }
  return all;
}

}  // namespace boxwright
