// He et al., "Identity Mappings in Deep Residual Networks": normalisation and activation come
// before each convolution, and nothing lies on the path of the shortcuts.

#include "core/format.h"
#include "models/backbones/backbone.h"
#include "ops/images.h"

namespace boxwright {
namespace {

constexpr double kV2StemChannels = 64;

struct PreactivatedBlock {
  Chain before;  // Empty if the shortcut does not read it, and it is then the first of the layers.
  Chain shortcut;
  Chain layers;
};

PreactivatedBlock make_preactivated_block(const Scope& scope, int64_t inputs, int64_t width,
                                          int64_t stride) {
  PreactivatedBlock block{{with_norm({}, scope / "norm1", inputs, Activation::relu)}};
  if (inputs != 4 * width) {
    block.shortcut = {
        plain_conv(scope / "downsample" / "conv", {inputs, 4 * width, 1, stride}, {}, kEvenGain)};
  } else {
    std::swap(block.before, block.layers);
  }
  append(block.layers,
         {conv_layer(scope / "conv1", scope / "norm2", {inputs, width}, Activation::relu),
          conv_layer(scope / "conv2", scope / "norm3", {width, width, 3, stride}, Activation::relu),
          plain_conv(scope / "conv3", {width, 4 * width}, {}, /*gain=*/0.1)});
  return block;
}

class ResNetV2 : public Backbone {
 public:
  ResNetV2(size_t third_depth, const BackboneContext& context)
      : Backbone(context),
        stem_{plain_conv(context.scope / "stem" / "conv",
                         {3, context.options.widened(kV2StemChannels), 7, 2})} {
    const std::array<size_t, kLevels> depths{3, 4, third_depth, 3};
    int64_t inputs = stem_.back().outputs();
    int64_t width = inputs;
    for (size_t stage = 0; stage < kLevels; ++stage, width *= 2) {
      for (size_t i = 0; i < depths[stage]; ++i) {
        stages_[stage].push_back(
            make_preactivated_block(context.scope / "stages" / stage / "blocks" / i, inputs, width,
                                    stage > 0 && i == 0 ? 2 : 1));
        inputs = channels_[stage] = 4 * width;
      }
    }
    ending_ = {with_norm({}, context.scope / "norm", inputs, Activation::relu)};
  }

  at::Tensor stage(int level, at::Tensor map, bool training) const override {
    if (level == kFinestLevel) map = ops::max_pool(run(stem_, map, training), stem_[0].padding);
    for (const PreactivatedBlock& block : stages_[level - kFinestLevel]) {
      map = run(block.before, map, training);
      map = ops::conv_chain(map, block.layers, training, run(block.shortcut, map, training));
    }
    return level == kCoarsestLevel ? run(ending_, map, training) : map;
  }

 private:
  Chain stem_;
  std::array<std::vector<PreactivatedBlock>, kLevels> stages_;
  Chain ending_;
};

BackboneKind resnet_v2(int layers, size_t third_depth) {
  return {formatted("resnetv2_{}", layers),
          formatted("ResNetV2-{}", layers),
          formatted("hf:timm/resnetv2_{}.a1h_in1k", layers),
          [third_depth](const BackboneContext& context) {
            return std::make_unique<ResNetV2>(third_depth, context);
          },
          {{"model.backbone.pixels", "centred"}}};
}

}  // namespace

std::vector<BackboneKind> resnet_v2_backbones() { return {resnet_v2(50, 6), resnet_v2(101, 23)}; }

}  // namespace boxwright
