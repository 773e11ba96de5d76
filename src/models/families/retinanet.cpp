// Lin et al., "Focal Loss for Dense Object Detection", with torchvision's choices.

#include "models/anchor_detector.h"
#include "models/presets.h"

namespace boxwright {

std::vector<Preset> retinanet_presets() {
  WithNeck<PyramidOptions> options;
  options.head.blocks.norm = false;
  options.anchors.convention = AnchorOptions::Convention::torchvision;
  options.anchors.ratios = {2, 1, 0.5};
  options.anchors.scale =
      2.5;  // Its 4 is for inputs of 800 px, and at ours would miss small objects.
  options.loss.matching.rescue = ops::Thresholds::Rescue::keep;
  options.loss.divisor = AnchorLoss::Divisor::image;
  options.loss.box.kind = BoxLoss::Kind::l1;
  options.suppression.max_iou = 0.5;
  // Nothing normalises its neck and heads, so they need a low rate.
  std::vector<Preset> all =
      Preset{"retinanet", "RetinaNet", family_of<AnchorDetector>(options), 0.0004}
          .on_every_backbone({"mobilenetv2", "resnet18", "resnet50", "resnet101"});
  for (Preset& preset : all) {
    if (!preset.backbone->is_mobile) continue;
    // At full width the heads would be nearly all the work. A quarter as wide, they bear four times
    // the rate.
    preset.settings.push_back({"model.neck.width", "64"});
    preset.adam_rate = 0.0016;
  }
  return all;
}

}  // namespace boxwright
