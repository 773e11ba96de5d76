// Faster, Mask and Cascade R-CNN: a first stage proposes regions, and later ones work on crops of
// the maps. With a pyramid they are torchvision's.

#include "core/error.h"
#include "models/necks/neck.h"
#include "models/presets.h"
#include "models/regions/box_stage.h"
#include "models/regions/cropper.h"
#include "models/regions/mask_head.h"
#include "models/regions/proposer.h"
#include "models/suppression.h"

namespace boxwright {
namespace {

// Without a pyramid, regions come from this map, and their crops go through the rest of the
// backbone.
constexpr int kLoneLevel = kCoarsestLevel - 1;

struct RcnnOptions {
  std::optional<PyramidOptions> neck;
  ProposerOptions proposals;
  CropOptions crops;
  RegionOptions regions;
  std::optional<MaskOptions> mask;
  SuppressionOptions suppression{.max_iou = 0.5};
  double norm_epsilon = 1e-5;

  void describe(Schema& schema) {
    if (neck) {
      schema.group("neck", *neck);
      const auto& fields = schema.fields();
      schema.field("norm_epsilon", norm_epsilon, "Added to variances in the neck")
          .between(1e-12, 1)
          .only_with(*std::ranges::find(fields, "model.neck.norm", &Field::key), {"true"});
    }
    schema.group("proposals", proposals);
    schema.group("crops", crops);
    schema.group("regions", regions);
    if (mask) schema.group("mask", *mask);
    suppression.describe(schema);
  }
};

BoxStage::Answers answers_in(const NamedTensors& outputs, size_t stage) {
  return {outputs.at(key("logits", stage)), outputs.at(key("codes", stage))};
}

// Each draw needs its own seeds, or it would favour the rows that an earlier one did.
at::Tensor other_seeds(const Batch& batch, int64_t draw) {
  return batch.seeds.bitwise_xor(draw * 0x1000000);
}

class Rcnn : public Model {
 public:
  Rcnn(const ModelContext& context, const RcnnOptions& options)
      : options_(options),
        max_detections_(context.max_detections),
        backbone_(context.make_backbone(options.neck ? options.neck->ending() : Ending::maps)),
        neck_(options.neck
                  ? options.neck->build(
                        context.scope.with_norm_epsilon(options.norm_epsilon) / "neck", *backbone_)
                  : nullptr),
        cropper_{options.crops, neck_ ? neck_->first_level : kLoneLevel},
        proposer_(context.scope / "proposer", options.proposals, cropper_.first_level, channels()) {
    const RegionOptions& regions = options.regions;
    if (regions.match_ious.empty())
      throw InputError(
          "model.regions.match_ious needs an overlap for at least one stage. Add one.");
    const int64_t side = regions.side / regions.pool;
    if (side == 0) throw InputError("model.regions.pool is above model.regions.side. Lower it.");
    const int64_t features = neck_ ? channels()[0] * side * side : backbone_->pooled_channels();
    for (size_t i = 0; i < regions.match_ious.size(); ++i)
      stages_.emplace_back(context.scope / "box_head" / i, regions, i, features, context.classes);
    if (options.mask)
      mask_head_.emplace(context.scope / "mask_head", *options.mask, channels()[0],
                         context.classes);
  }

  NamedTensors forward(const Batch& batch, Mode mode) const override {
    Maps maps = backbone_->forward(batch.images, mode.training, mode.precision,
                                   cropper_.first_level, neck_ ? kCoarsestLevel : kLoneLevel);
    const size_t cropped_maps = maps.size();
    if (neck_) maps = (*neck_)(maps, mode.training);
    const at::Tensor anchors = proposer_.anchors(batch, maps, mode.training);
    const at::Tensor limits = batch.limits();
    const ops::LabelledBoxes proposals =
        proposer_.propose(maps, anchors, limits, max_detections_, mode.training);
    const bool has_targets = batch.targets.objects.boxes.defined();
    NamedTensors outputs =
        has_targets ? proposer_.answer_sample(maps, anchors, batch) : NamedTensors();
    maps.resize(cropped_maps);

    auto [regions, is_real] = mode.training ? sample_regions(proposals, batch)
                                            : std::pair(proposals.boxes, proposals.is_real());
    outputs.insert({{"limits", limits}, {"proposals", proposals.boxes}, {"is_real", is_real}});
    const ops::Rows rows = ops::rows_to_run(is_real);
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (i > 0)
        regions =
            clipped(stages_[i - 1].boxes(answers_in(outputs, i - 1), regions).flatten(2), limits);
      const auto [logits, codes] =
          stages_[i](features_of(maps, regions, rows, mode.training), rows);
      outputs.insert(
          {{key("regions", i), regions}, {key("logits", i), logits}, {key("codes", i), codes}});
    }
    if (!mask_head_) return outputs;
    for (size_t i = 0; i < maps.size(); ++i) outputs[key("map", i)] = maps[i];
    if (has_targets) outputs.merge(answer_masks(outputs, batch, mode.training));
    return outputs;
  }

  NamedTensors loss(const NamedTensors& outputs, const Targets& targets) const override {
    NamedTensors losses = proposer_.loss(outputs, targets);
    std::vector<at::Tensor> of_classes(stages_.size());
    std::vector<at::Tensor> of_boxes(stages_.size());
    for (size_t i = 0; i < stages_.size(); ++i) {
      std::tie(of_classes[i], of_boxes[i]) =
          stages_[i].loss(answers_in(outputs, i), outputs.at(key("regions", i)),
                          matches_of(outputs, i, targets), targets.objects);
    }
    losses.insert({{"class", at::stack(of_classes).sum()}, {"box", at::stack(of_boxes).sum()}});
    if (options_.mask) losses["mask"] = mask_loss(outputs, targets) * options_.mask->weight;
    return losses;
  }

  Decoded decode(const NamedTensors& outputs) const override {
    constexpr double kLeastSide = 1e-2;
    at::Tensor scores = outputs.at(key("logits", 0)).softmax(2);
    for (size_t i = 1; i < stages_.size(); ++i)
      scores = scores + outputs.at(key("logits", i)).softmax(2);
    scores = scores.slice(2, 1, scores.size(2)) * outputs.at("is_real").unsqueeze(2) /
             std::ssize(stages_);
    const size_t last = stages_.size() - 1;
    const at::Tensor boxes =
        clipped(stages_[last].boxes(answers_in(outputs, last), outputs.at(key("regions", last))),
                outputs.at("limits").unsqueeze(1));
    Decoded decoded{ops::nms(boxes.size(2) > 1 ? boxes : boxes.flatten(2),
                             unless_thinner(scores, boxes, kLeastSide),
                             options_.suppression.rule(max_detections_))};
    if (!mask_head_) return decoded;
    const ops::LabelledBoxes& found = decoded.detections.objects;
    const ops::Rows rows = ops::rows_to_run(found.is_real());
    decoded.masks = rows.padded(
        mask_logits(outputs, found.boxes, found.labels, rows, /*training=*/false).sigmoid());
    return decoded;
  }

 private:
  Channels channels() const {
    return neck_ ? neck_->channels : Channels{backbone_->channels(kLoneLevel)[0]};
  }

  // The objects themselves are candidates too, so that there are matches from the first step.
  std::pair<at::Tensor, at::Tensor> sample_regions(const ops::LabelledBoxes& proposals,
                                                   const Batch& batch) const {
    const ops::LabelledBoxes& objects = batch.targets.objects;
    const at::Tensor candidates = at::cat({proposals.boxes, objects.boxes}, 1);
    const at::Tensor is_real = at::cat({proposals.is_real(), objects.is_real()}, 1);
    const Sample sample = options_.regions.sampling(
        stages_[0].match(candidates, is_real, objects, batch.targets.ignored.boxes),
        other_seeds(batch, 1));
    return {sample.of(candidates), sample.matches != ops::kIgnored};
  }

  at::Tensor matches_of(const NamedTensors& outputs, size_t stage, const Targets& targets) const {
    return stages_[stage].match(outputs.at(key("regions", stage)), outputs.at("is_real"),
                                targets.objects, targets.ignored.boxes);
  }

  at::Tensor features_of(const Maps& maps, const at::Tensor& regions, const ops::Rows& rows,
                         bool training) const {
    at::Tensor crops = cropper_(maps, rows.of(regions), rows.images, options_.regions.side);
    if (const int64_t pool = options_.regions.pool; pool > 1)
      crops = at::max_pool2d(crops, {pool, pool}, {pool, pool});
    return neck_ ? crops.permute({0, 2, 3, 1}).flatten(1)
                 : backbone_->pool(backbone_->stage(kCoarsestLevel, crops, training), training);
  }

  at::Tensor mask_logits(const NamedTensors& outputs, const at::Tensor& boxes,
                         const at::Tensor& labels, const ops::Rows& rows, bool training) const {
    if (!options_.mask || !mask_head_) throw std::logic_error("the model has no mask head");
    Maps maps;
    while (outputs.contains(key("map", maps.size())))
      maps.push_back(outputs.at(key("map", maps.size())));
    const at::Tensor crops = cropper_(maps, rows.of(boxes), rows.images, options_.mask->side);
    return (*mask_head_)(crops, rows.of(labels), training);
  }

  // For the first stage's regions that match an object with a mask.
  NamedTensors answer_masks(const NamedTensors& outputs, const Batch& batch, bool training) const {
    constexpr int kEnoughToValidate = 16;
    const Targets& targets = batch.targets;
    const at::Tensor matches = matches_of(outputs, 0, targets);
    const at::Tensor has_mask =
        (matches >= 0) & (targets.masks.counts.gather(1, matches.clamp_min(0)) > 0);
    const Sampling positives{
        training ? std::max(options_.regions.sampling.most_positives(), 1) : kEnoughToValidate, 1};
    const Sample sample =
        positives(at::where(has_mask, matches, ops::kIgnored), other_seeds(batch, 2));
    const ops::Rows rows = ops::rows_to_run(sample.matches >= 0);
    const at::Tensor objects = sample.matches.clamp_min(0);
    const at::Tensor boxes = sample.of(outputs.at(key("regions", 0)));
    const at::Tensor labels = targets.objects.labels.gather(1, objects);
    return {{"mask.logits", mask_logits(outputs, boxes, labels, rows, training)},
            {"mask.boxes", rows.of(boxes)},
            {"mask.matches", rows.of(sample.matches)},
            {"mask.objects", rows.images * targets.objects.labels.size(1) + rows.of(objects)}};
  }

  at::Tensor mask_loss(const NamedTensors& outputs, const Targets& targets) const {
    const at::Tensor& logits = outputs.at("mask.logits");
    const at::Tensor wanted =
        ops::crop_masks(targets.masks, outputs.at("mask.objects"), outputs.at("mask.boxes"),
                        logits.size(1), options_.crops.is_aligned);
    const at::Tensor losses =
        at::binary_cross_entropy_with_logits(logits, wanted, {}, {}, at::Reduction::None);
    return mean_over_sample(losses.mean({1, 2}), outputs.at("mask.matches"));
  }

  RcnnOptions options_;
  int64_t max_detections_;
  std::unique_ptr<Backbone> backbone_;
  std::unique_ptr<Neck> neck_;
  Cropper cropper_;
  Proposer proposer_;
  std::vector<BoxStage> stages_;
  std::optional<MaskHead> mask_head_;
};

}  // namespace

std::vector<Preset> rcnn_presets() {
  RcnnOptions faster{PyramidOptions{.first_level = 2, .last_level = 6, .subsamples = true}};
  // torchvision's scale of 8 is for inputs of 800 px.
  faster.proposals.anchors = {.convention = AnchorOptions::Convention::torchvision,
                              .ratios = {2, 1, 0.5},
                              .scale = 5,
                              .per_octave = 1};

  RcnnOptions lone{
      .proposals = {.width = 512,
                    .anchors = {.kind = AnchorOptions::Kind::grid, .sizes = {16, 32, 64, 128, 256}},
                    .candidates = 6000,
                    .training_candidates = 6000},
      .regions = {.has_hidden_layers = false, .side = 8, .sampling = {64, 0.25}}};

  RcnnOptions cascade = faster;
  cascade.regions.match_ious = {0.5, 0.6, 0.7};
  cascade.regions.box_by_class = false;

  const auto with_masks = [](RcnnOptions options) {
    options.mask.emplace();
    options.suppression.min_score = 0.05;  // Each detection costs a pass through the mask head.
    return options;
  };

  std::vector<Preset> all;
  const auto add = [&](const char* name, const char* title, const RcnnOptions& options,
                       std::initializer_list<std::string_view> listed) {
    for (Preset& preset :
         Preset{name, title, family_of<Rcnn>(options), 0.0004}.on_every_backbone(listed)) {
      const BackboneKind& backbone = *preset.backbone;
      const bool is_small = backbone.is_mobile || backbone.name.starts_with("resnet18");
      if (is_small && options.neck) {
        // At full size the heads would be nearly all the work.
        preset.settings.insert(preset.settings.end(), {{"model.neck.width", "96"},
                                                       {"model.proposals.width", "96"},
                                                       {"model.regions.width", "512"},
                                                       {"model.regions.samples", "128"}});
        if (options.mask) preset.settings.push_back({"model.mask.width", "96"});
        preset.adam_rate = 0.001;
      }
      all.push_back(std::move(preset));
    }
  };
  add("faster_rcnn", "Faster R-CNN", faster, {"mobilenetv2", "resnet18", "resnet50", "resnet101"});
  add("faster_rcnn_c4", "Faster R-CNN without a pyramid", lone, {"resnet50"});
  add("mask_rcnn", "Mask R-CNN", with_masks(faster),
      {"mobilenetv2", "resnet18", "resnet50", "resnet101"});
  add("mask_rcnn_c4", "Mask R-CNN without a pyramid", with_masks(lone), {"resnet50"});
  add("cascade_rcnn", "Cascade R-CNN", cascade, {"resnet18", "resnet50"});
  add("cascade_mask_rcnn", "Cascade Mask R-CNN", with_masks(cascade), {"resnet18", "resnet50"});
  return all;
}

}  // namespace boxwright
