// Redmon and Farhadi, "YOLOv3: An Incremental Improvement".

#include "models/backbones/stack.h"

namespace boxwright {
namespace {

std::unique_ptr<Backbone> build_darknet53(const BackboneContext& context) {
  auto stack = std::make_unique<Stack>(context);
  const auto layer = [](const Scope& scope, const ConvShape& shape, double scale = 1) {
    return conv_layer(scope / "conv", scope / "bn", shape, Activation::leaky_relu, scale);
  };
  stack->add({layer(context.scope / "stem" / "conv1", {3, context.options.widened(32), 3})});
  for (size_t index = 0; const size_t blocks : {1, 2, 8, 8, 4}) {
    const Scope stage = context.scope / "stages" / index++;
    const int64_t half = stack->outputs();
    stack->add({layer(stage / "conv_down", {half, 2 * half, 3, 2})});
    for (size_t i = 0; i < blocks; ++i) {
      // Not from zero, where the activation would pass on only its leak.
      stack->add({layer(stage / "blocks" / i / "conv1", {2 * half, half}),
                  layer(stage / "blocks" / i / "conv2", {half, 2 * half, 3}, 0.1)},
                 /*has_skip=*/true);
    }
  }
  return stack;
}

}  // namespace

std::vector<BackboneKind> darknet_backbones() {
  return {{"darknet53", "Darknet-53", "hf:timm/darknet53.c2ns_in1k", build_darknet53}};
}

}  // namespace boxwright
