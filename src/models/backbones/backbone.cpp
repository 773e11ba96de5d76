#include "models/backbones/backbone.h"

#include "data/canvas.h"
#include "ops/images.h"

namespace boxwright {
namespace {

template <bool kBottlenecks, size_t... kDepths>
std::unique_ptr<Backbone> resnet(const Scope& scope, Backbone::Ending /*ending*/) {
  return make_resnet(scope, kBottlenecks, {kDepths...});
}

constexpr auto kBackbones = std::to_array<BackboneKind>({
    {"mobilenetv2", "MobileNetV2", "hf:timm/mobilenetv2_100.ra_in1k", make_mobilenet_v2},
    {"resnet18", "ResNet-18", "hf:timm/resnet18.a1_in1k", resnet<false, 2, 2, 2, 2>},
    {"resnet34", "ResNet-34", "hf:timm/resnet34.a1_in1k", resnet<false, 3, 4, 6, 3>},
    {"resnet50", "ResNet-50", "hf:timm/resnet50.a1_in1k", resnet<true, 3, 4, 6, 3>},
    {"resnet101", "ResNet-101", "hf:timm/resnet101.a1_in1k", resnet<true, 3, 4, 23, 3>},
    {"resnet152", "ResNet-152", "hf:timm/resnet152.a1_in1k", resnet<true, 3, 8, 36, 3>},
});

}  // namespace

Backbone::Maps Backbone::forward(const at::Tensor& images, bool training,
                                 at::ScalarType precision) const {
  return forward_normalized(
      ops::normalize_images(images, Canvas::kMean, Canvas::kDeviation, precision), training);
}

std::span<const BackboneKind> all_backbones() { return kBackbones; }

}  // namespace boxwright
