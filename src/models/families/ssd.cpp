// Liu et al., "SSD: Single Shot MultiBox Detector", and the lighter forms that come with the
// MobileNets.

#include "models/anchor_detector.h"
#include "models/presets.h"

namespace boxwright {
namespace {

using SsdOptions = WithNeck<ExtraLayerOptions>;

SsdOptions ssd_options() {
  SsdOptions options;
  options.head = {.shared = false, .depth = 0, .blocks = {.activation = Activation::relu6}};
  options.anchors = {.kind = AnchorOptions::Kind::ssd, .ratios = {1, 2, 0.5, 3, 0.333333}};
  options.coder = {10, 5};
  options.loss.matching.negative = 0.5;
  options.loss.kind = AnchorLoss::Kind::softmax;
  options.loss.negatives_per_match = 3;
  return options;
}

// As torchvision's published weights were trained.
SsdOptions as_in_torchvision(SsdOptions options) {
  options.anchors.convention = AnchorOptions::Convention::torchvision;
  options.anchors.first_share = 0.2;
  options.anchors.last_share = 0.95;
  options.suppression.max_iou = 0.55;
  return options;
}

}  // namespace

std::vector<Preset> ssd_presets() {
  return Preset{"ssd", "SSD", family_of<AnchorDetector>(ssd_options()), 0.002}.on_every_backbone(
      {"mobilenetv1", "mobilenetv2"});
}

std::vector<Preset> ssdlite_presets() {
  SsdOptions options = ssd_options();
  options.neck.separable = true;
  options.head.output = Answers::Form::lite;
  std::vector<Preset> all =
      Preset{"ssdlite", "SSDLite", family_of<AnchorDetector>(options), 0.006}.on_every_backbone(
          {"mobilenetv2", "mobilenetv3", "mobilenetv3_reduced", "mobilenetv3_small"});
  std::ranges::find(all, "ssdlite_mobilenetv3_reduced", &Preset::name)->make_family =
      family_of<AnchorDetector>(as_in_torchvision(options));
  return all;
}

std::vector<Preset> ssd_fpnlite_presets() {
  const BlockOptions blocks{.separable = true, .activation = Activation::relu6};
  WithNeck<PyramidOptions> options;
  options.neck = {.width = 128, .blocks = blocks};
  options.head = {.blocks = blocks, .one_tower = true, .output = Answers::Form::separable};
  options.anchors.scale = 3;
  options.anchors.per_octave = 2;
  options.coder = {10, 5};
  options.loss.matching.negative = 0.5;
  options.loss.box.weight = 0.25;
  return Preset{"ssd_fpnlite", "SSD with a light pyramid", family_of<AnchorDetector>(options),
                0.006}
      .on_every_backbone({"mobilenetv2", "mobilenetv3"});
}

}  // namespace boxwright
