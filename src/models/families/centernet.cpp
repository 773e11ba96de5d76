// Zhou et al., "Objects as Points": a heat map of centres for each class, and at each centre an
// object's size and its offset within the cell.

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
        backbone_(context.make_backbone(Ending::maps)),
        heat_(make_head(context.scope / "class_head", context.classes, rare_logit(context.classes),
                        {1})),
        box_(make_head(context.scope / "box_head", 4, 0, {})) {
    const Channels inputs = backbone_->channels(kFinestLevel);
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
    const Maps maps = backbone_->forward(batch.images, mode.training, mode.precision, kFinestLevel);
    at::Tensor map;
    for (size_t i = maps.size(); i-- > 0;) {
      map = ops::conv_chain(maps[i], laterals_[i], mode.training,
                            map.defined() ? upsampled(map, maps[i]) : map);
      map = run(mixers_[i], map, mode.training);
    }
    const at::Tensor logits = heat_(map, mode.training);
    const at::Tensor codes = box_(map, mode.training);
    // Sizes run to many cells, which would take the last layer long to grow to.
    constexpr double kCellsPerUnit = 8;
    return {{"logits", logits.reshape({-1, map.size(2), map.size(3), logits.size(2)})},
            {"offsets", codes.slice(2, 0, 2)},
            {"sides", codes.slice(2, 2, 4) * kCellsPerUnit},
            {"cells", cells_of(map)}};
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const at::Tensor& logits = outputs.at("logits");  // [B, H, W, C]
    const at::Tensor& cells = outputs.at("cells");    // [N, 2]
    const auto& [boxes, labels, counts] = targets.objects;
    const at::Tensor is_real = targets.objects.is_real();
    const at::Tensor centres = centres_of(boxes) / kStride;
    const at::Tensor sides = sides_of(boxes) / kStride;
    const at::Tensor own_cells = at::minimum(centres.floor(), cells[-1]);
    const at::Tensor heat = heat_of(cells, own_cells, heat_deviation(sides, options_.spread_iou),
                                    labels, is_real, logits.size(3));
    const at::Tensor is_ignored =
        covered_by_class((cells + 0.5) * kStride, targets.ignored, logits.size(3)) & (heat < 1);

    const at::Tensor total = counts.sum().clamp_min(1);
    const at::Tensor index = (own_cells.select(2, 1) * logits.size(2) + own_cells.select(2, 0))
                                 .to(at::kLong)
                                 .unsqueeze(2);
    const auto error = [&](const char* name, const at::Tensor& wanted) {
      return ((outputs.at(name).take_along_dim(index, 1) - wanted).abs().sum(2) * is_real).sum() /
             total;
    };
    return {
        {"class",
         penalty_reduced_focal_loss(logits.flatten(1, 2), heat).masked_fill(is_ignored, 0).sum() /
             total},
        {"box", error("sides", sides) * options_.size_weight +
                    error("offsets", centres - own_cells) * options_.offset_weight}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    const at::Tensor logits = outputs.at("logits").permute({0, 3, 1, 2});
    const at::Tensor peaks =
        logits.sigmoid() * (logits >= at::max_pool2d(logits, {3, 3}, {1, 1}, {1, 1}));
    const at::Tensor boxes =
        box_around(outputs.at("offsets") + outputs.at("cells"), outputs.at("sides").relu()) *
        kStride;

    return {ops::nms(boxes, peaks.permute({0, 2, 3, 1}).flatten(1, 2),
                     options_.peaks.rule(max_detections_)),
            {}};
  }

 private:
  Head make_head(const Scope& scope, int64_t values, double bias, ClassRows rows) const {
    const int64_t width = options_.width;
    return {options_.blocks.block(scope / "tower", width, width),
            {scope, Answers::Form::pointwise, width, 1, values, bias, rows}};
  }

  CenterNetOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  Head heat_;
  Head box_;
  std::vector<Chain> laterals_;
  std::vector<Chain> mixers_;
};

}  // namespace

std::vector<Preset> centernet_presets() {
  std::vector<Preset> all =
      Preset{"centernet", "CenterNet", family_of<CenterNet>(CenterNetOptions()), 0.004}
          .on_every_backbone({"mobilenetv2", "resnet18", "resnet50", "resnetv2_50"});
  for (Preset& preset : all) {
    if (preset.backbone->is_mobile) preset.settings.push_back({"model.separable", "true"});
  }
  return all;
}

}  // namespace boxwright
