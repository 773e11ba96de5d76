// Redmon and Farhadi, "YOLOv3: An Incremental Improvement". Each object is learnt by one anchor:
// the one most like it in shape, in the cell that holds its centre.

#include "comm/tensors.h"
#include "core/error.h"
#include "models/heads.h"
#include "models/losses.h"
#include "models/presets.h"
#include "models/suppression.h"
#include "ops/focal.h"
#include "ops/match.h"

namespace boxwright {
namespace {

constexpr int kFirstYoloLevel = 3;
constexpr int64_t kLevels = 3;

struct YoloOptions {
  int width = 128;
  bool separable = false;
  std::vector<double> anchors{10, 13, 16,  30,  33, 23,  30,  61,  62,
                              45, 59, 119, 116, 90, 156, 198, 373, 326};
  double ignore_iou = 0.5;
  double label_smoothing = 0;
  BoxLoss box{.kind = BoxLoss::Kind::ciou, .weight = 4};
  SuppressionOptions suppression{.max_iou = 0.5};

  void describe(Schema& schema) {
    schema.field("width", width, "Channels of the finest map; each coarser one has twice as many")
        .multiple_of(8)
        .between(8, 512);
    schema.field("separable", separable, "Whether a 3 x 3 layer is a depthwise and a 1 x 1 one");
    schema
        .field("anchors", anchors,
               "Widths and heights in pixels, a third of them for each map from the finest")
        .between(1, 8192);
    schema
        .field("ignore_iou", ignore_iou,
               "Overlap with an object from which a spare box is not punished")
        .between(0, 1);
    schema
        .field("label_smoothing", label_smoothing,
               "Share of a class's target that is spread evenly")
        .between(0, 1);
    box.describe(schema);
    suppression.describe(schema);
  }
};

class Yolo : public Model {
 public:
  Yolo(const ModelContext& context, const YoloOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(Ending::maps)) {
    if (options.anchors.empty() || options.anchors.size() % (2 * kLevels) != 0)
      throw InputError(
          "model.anchors has {} numbers. Give a width and a height for each anchor, and as many "
          "anchors for each of 3 maps.",
          options.anchors.size());
    shapes_ = at::tensor(options.anchors).to(at::kFloat).view({kLevels, -1, 2});
    const Channels inputs = backbone_->channels(kFirstYoloLevel);
    for (int map = 0; map < kLevels; ++map)
      levels_.push_back(make_level(context, map, inputs[map]));
  }

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    Maps maps = backbone_->forward(batch.images, mode.training, mode.precision, kFirstYoloLevel);
    std::map<std::string, std::vector<at::Tensor>> parts;
    for (int i = kLevels - 1; i >= 0; --i) {
      const Level& level = levels_[i];
      if (i + 1 < kLevels)
        maps[i] = at::cat(
            {upsampled(run(level.from_coarser, maps[i + 1], mode.training), maps[i]), maps[i]}, 1);
      maps[i] = run(level.mixer, maps[i], mode.training);
    }
    for (int i = 0; i < kLevels; ++i) {
      const at::Tensor map = run(levels_[i].tower, maps[i], mode.training);
      const int64_t stride = stride_of(kFirstYoloLevel + i);
      const at::Tensor centres =
          ((cells_of(map) + 0.5) * stride).repeat_interleave(shapes_.size(1), 0);
      const at::Tensor sides =
          constant(shapes_[i], centres.options()).repeat({map.size(2) * map.size(3), 1});
      const at::Tensor raw = levels_[i].boxes({}, map, mode.training);
      // The centre stays in its cell, or just outside, so that it can reach the edge.
      const at::Tensor moves = (raw.slice(2, 0, 2).sigmoid() - 0.5) * (1.2 * stride / sides);
      parts["codes"].push_back(at::cat({moves, raw.slice(2, 2, 4)}, 2));
      parts["objectness"].push_back(levels_[i].objectness({}, map, mode.training));
      parts["logits"].push_back(levels_[i].classes({}, map, mode.training));
      parts["anchors"].push_back(box_around(centres, sides));
      parts["grids"].push_back(constant(at::tensor({map.size(3), map.size(2), stride}),
                                        centres.options().dtype(at::kLong))
                                   .unsqueeze(0));
    }
    NamedTensors outputs;
    for (const auto& [name, tensors] : parts) outputs[name] = at::cat(tensors, -2);
    return outputs;
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    const auto& [boxes, labels, counts] = targets.objects;
    const at::Tensor& anchors = outputs.at("anchors");
    const at::Tensor& codes = outputs.at("codes");
    const at::Tensor is_real = targets.objects.is_real();
    const at::Tensor anchor = anchor_of(boxes.flatten(0, 1), outputs.at("grids")).view_as(labels);
    const auto of_objects = [&](const at::Tensor& values) {
      return values.take_along_dim(anchor.unsqueeze(2), 1);
    };

    const at::Tensor matches = ops::match_anchors(
        kCoder.decode(codes.detach(), anchors), targets.objects, targets.ignored.boxes,
        {2, options_.ignore_iou, ops::Thresholds::Rescue::none});
    const at::Tensor is_object =
        at::zeros_like(matches).scatter_add_(1, anchor, is_real.to(at::kLong)) > 0;
    const at::Tensor of_objectness =
        ops::focal_loss(outputs.at("objectness"), is_object.to(at::kLong) - 1, {1, 1, 0}) *
        (is_object | (matches == ops::kBackground));
    const at::Tensor of_classes = ops::focal_loss(of_objects(outputs.at("logits")), labels,
                                                  {1, 1, 0, options_.label_smoothing});
    const at::Tensor of_boxes =
        options_.box(of_objects(codes).flatten(0, 1), anchors.index_select(0, anchor.flatten()),
                     boxes.flatten(0, 1), kCoder);
    const at::Tensor total = comm::total(counts.sum()).clamp_min(1);
    return {{"objectness", of_objectness.sum() / total},
            {"class", (of_classes * is_real).sum() / total},
            {"box", (of_boxes * is_real.flatten()).sum() / total}};
  }

  Decoded decode(const NamedTensors& outputs) const override {
    return {ops::nms(kCoder.decode(outputs.at("codes"), outputs.at("anchors")),
                     outputs.at("logits").sigmoid() * outputs.at("objectness").sigmoid(),
                     options_.suppression.rule(max_detections_)),
            {}};
  }

 private:
  static constexpr BoxCoder kCoder{};

  struct Level {
    Chain from_coarser;
    Chain mixer;
    Chain tower;
    Answers objectness;
    Answers classes;
    Answers boxes;
  };

  Level make_level(const ModelContext& context, int map, int64_t inputs) const {
    const Scope neck = context.scope / "neck" / map;
    const int64_t width = options_.width * stride_of(map);
    const BlockOptions blocks{.separable = options_.separable,
                              .activation = Activation::leaky_relu};
    const auto narrowing = [&](const Scope& scope, int64_t from) {
      return Chain{conv_layer(scope, {from, width}, blocks.activation)};
    };
    const bool has_coarser = map + 1 < kLevels;
    Chain mixer = narrowing(neck / "mixer" / 0, inputs + (has_coarser ? width : 0));
    for (const size_t i : {1, 3}) {
      append(mixer, blocks.block(neck / "mixer" / i, width, 2 * width));
      append(mixer, narrowing(neck / "mixer" / (i + 1), 2 * width));
    }
    const int64_t places = shapes_.size(1);
    const auto answers = [&](const char* name, int64_t values, double bias, ClassRows rows) {
      return Answers(context.scope / name / map, Answers::Form::pointwise, 2 * width, places,
                     values, bias, rows);
    };
    return {has_coarser ? narrowing(neck / "from_coarser", 2 * width) : Chain(),
            mixer,
            blocks.block(neck / "tower", width, 2 * width),
            answers("object_head", 1, rare_logit(1), {}),
            answers("class_head", context.classes, -std::log(context.classes), {places}),
            answers("box_head", 4, 0, {})};
  }

  // For boxes [P, 4]. `grids` has each map's columns, rows and stride.
  at::Tensor anchor_of(const at::Tensor& boxes, const at::Tensor& grids) const {
    const auto at_origin = [](const at::Tensor& sides) {
      return at::cat({at::zeros_like(sides), sides}, -1);
    };
    const at::Tensor shape = ops::iou(at_origin(sides_of(boxes)).unsqueeze(1),
                                      at_origin(constant(shapes_.flatten(0, 1), boxes.options())))
                                 .argmax(1);
    const int64_t places = shapes_.size(1);
    const at::Tensor map = shape.floor_divide(places);
    const at::Tensor cell_counts = grids.select(1, 0) * grids.select(1, 1);
    const at::Tensor grid = grids.index_select(0, map);
    const at::Tensor cell = at::minimum((centres_of(boxes) / grid.slice(1, 2, 3)).to(at::kLong),
                                        grid.slice(1, 0, 2) - 1);
    const at::Tensor first_cell = (cell_counts.cumsum(0) - cell_counts).index_select(0, map);
    return (first_cell + cell.select(1, 1) * grid.select(1, 0) + cell.select(1, 0)) * places +
           shape % places;
  }

  YoloOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  at::Tensor shapes_;  // [maps, anchors in a cell, 2]
  std::vector<Level> levels_;
};

}  // namespace

std::vector<Preset> yolov3_presets() {
  std::vector<Preset> all =
      Preset{"yolov3", "YOLOv3", family_of<Yolo>(YoloOptions()), 0.002}.on_every_backbone(
          {"darknet53", "mobilenetv2", "resnet18"});
  for (Preset& preset : all) {
    if (preset.backbone->is_mobile)
      preset.settings.insert(preset.settings.end(),
                             {{"model.separable", "true"}, {"model.width", "64"}});
  }
  return all;
}

}  // namespace boxwright
