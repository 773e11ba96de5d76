// Tan et al., "EfficientDet: Scalable and Efficient Object Detection", with effdet's choices.

#include "core/format.h"
#include "models/anchor_detector.h"
#include "models/presets.h"

namespace boxwright {
namespace {

struct Scaling {
  int backbone;
  int size;
  int width;
  int neck_depth;
  int head_depth;
};

constexpr auto kScalings = std::to_array<Scaling>({{0, 512, 64, 3, 3},
                                                   {1, 640, 88, 4, 3},
                                                   {2, 768, 112, 5, 3},
                                                   {3, 896, 160, 6, 4},
                                                   {4, 1024, 224, 7, 4},
                                                   {5, 1280, 288, 7, 4},
                                                   {6, 1280, 384, 8, 5},
                                                   {6, 1536, 384, 8, 5}});

}  // namespace

std::vector<Preset> efficientdet_presets() {
  WithNeck<BiFpnOptions> options;
  options.head = {.blocks = {.separable = true, .activation = Activation::silu},
                  .output = Answers::Form::separable};
  options.anchors.convention = AnchorOptions::Convention::effdet;
  options.loss.matching.negative = 0.5;
  options.loss.gamma = 1.5;
  options.loss.divisor = AnchorLoss::Divisor::batch_plus_one;
  options.loss.box = {BoxLoss::Kind::huber, 0.1, 12.5};
  options.suppression.max_iou = 0.5;

  std::vector<Preset> all;
  for (const Scaling& scaling : kScalings) {
    const size_t number = all.size();
    options.neck = {scaling.width, scaling.neck_depth};
    options.head.depth = scaling.head_depth;
    if (number >= 6) options.neck.fusion = BiFpnOptions::Fusion::sum;
    if (number == 7) options.anchors.scale = 5;
    const Preset preset{formatted("efficientdet_d{}", number),
                        formatted("EfficientDet-D{}", number),
                        family_of<AnchorDetector>(options),
                        0.006,
                        {{"input.size", std::to_string(scaling.size)}}};
    all.push_back(preset.on(formatted("efficientnet_b{}", scaling.backbone)));
  }
  return all;
}

}  // namespace boxwright
