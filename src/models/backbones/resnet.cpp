// He et al., "Deep Residual Learning for Image Recognition", with a bottleneck's stride in its 3x3
// (v1b). The v1d form, from "Bag of Tricks", has three layers in its stem, and pools its shortcuts.
// Keras's is the paper's own, with the stride in the first 1x1.

#include "core/format.h"
#include "models/backbones/backbone.h"
#include "models/layers.h"
#include "ops/images.h"

namespace boxwright {
namespace {

constexpr double kStemChannels = 64;

struct Design {
  bool has_bottlenecks = false;
  std::array<size_t, 4> depths{};
  bool is_v1d = false;
  bool is_keras = false;
};

struct Block {
  Chain layers;
  Chain shortcut;  // Empty where the input already has the output's shape.
  bool pools_shortcut = false;
};

Block make_block(const Scope& scope, const Design& design, int64_t inputs, int64_t width,
                 int64_t stride) {
  const bool is_bottleneck = design.has_bottlenecks;
  const int64_t outputs = is_bottleneck ? 4 * width : width;
  const std::vector<ConvShape> shapes =
      is_bottleneck ? std::vector<ConvShape>{{inputs, width, 1, design.is_keras ? stride : 1},
                                             {width, width, 3, design.is_keras ? 1 : stride},
                                             {width, outputs}}
                    : std::vector<ConvShape>{{inputs, width, 3, stride}, {width, outputs, 3}};
  Block block;
  for (size_t number = 1; number <= shapes.size(); ++number) {
    block.layers.push_back(conv_layer(scope / formatted("conv{}", number),
                                      scope / formatted("bn{}", number), shapes[number - 1],
                                      Activation::relu, number < shapes.size() ? 1 : 0));
  }
  if (stride > 1 || inputs != outputs) {
    const size_t first = design.is_v1d ? 1 : 0;
    block.shortcut.push_back(
        conv_layer(scope / "downsample" / first, scope / "downsample" / (first + 1),
                   {inputs, outputs, 1, design.is_v1d ? 1 : stride}, Activation::none));
    block.pools_shortcut = design.is_v1d && stride > 1;
  }
  return block;
}

Chain make_stem(const BackboneContext& context, const Design& design) {
  const Scope& scope = context.scope;
  const int64_t whole = context.options.widened(kStemChannels);
  const Scope convs = scope / "conv1";
  if (!design.is_v1d) return {conv_layer(convs, scope / "bn1", {3, whole, 7, 2}, Activation::relu)};
  const int64_t half = context.options.widened(kStemChannels / 2);
  return {conv_layer(convs / 0, convs / 1, {3, half, 3, 2}, Activation::relu),
          conv_layer(convs / 3, convs / 4, {half, half, 3}, Activation::relu),
          conv_layer(convs / 6, scope / "bn1", {half, whole, 3}, Activation::relu)};
}

at::Tensor halved(const at::Tensor& map) {
  return at::avg_pool2d(map, {2, 2}, {2, 2}, {0, 0}, /*ceil_mode=*/true,
                        /*count_include_pad=*/false);
}

class ResNet : public Backbone {
 public:
  ResNet(const Design& design, const BackboneContext& context)
      : Backbone(context), stem_(make_stem(context, design)), pool_padding_(stem_[0].padding) {
    if (design.is_keras) stem_[0].padding = ops::Padding::symmetric;
    int64_t inputs = stem_.back().outputs();
    int64_t width = inputs;
    for (size_t stage = 0; stage < stages_.size(); ++stage, width *= 2) {
      for (size_t block = 0; block < design.depths[stage]; ++block) {
        stages_[stage].push_back(make_block(context.scope / formatted("layer{}", stage + 1) / block,
                                            design, inputs, width,
                                            stage > 0 && block == 0 ? 2 : 1));
        inputs = channels_[stage] = stages_[stage].back().layers.back().outputs();
      }
    }
  }

  at::Tensor stage(int level, at::Tensor map, bool training) const override {
    if (level == kFinestLevel) map = ops::max_pool(run(stem_, map, training), pool_padding_);
    for (const Block& block : stages_[level - kFinestLevel]) {
      const at::Tensor shortcut =
          run(block.shortcut, block.pools_shortcut ? halved(map) : map, training);
      map = ops::conv_chain(map, block.layers, training, shortcut);
    }
    return map;
  }

 private:
  Chain stem_;
  ops::Padding pool_padding_;
  std::array<std::vector<Block>, kLevels> stages_;
};

}  // namespace

std::vector<BackboneKind> resnet_backbones() {
  std::vector<BackboneKind> all;
  const auto add = [&](int layers, Design design) {
    const std::string suffix = formatted("{}{}", layers, design.is_v1d ? "d" : "");
    all.push_back({"resnet" + suffix, "ResNet-" + suffix,
                   formatted("hf:timm/resnet{}.{}_in1k", suffix, design.is_v1d ? "ra2" : "a1"),
                   [design](const BackboneContext& context) {
                     return std::make_unique<ResNet>(design, context);
                   }});
  };
  const auto add_deep = [&](int layers, Design design) {
    add(layers, design);
    if (design.is_v1d) return;
    design.is_keras = true;
    all.push_back({formatted("resnet{}_keras", layers), formatted("Keras's ResNet-{}", layers),
                   "none", [design](const BackboneContext& context) {
                     return std::make_unique<ResNet>(design, context);
                   }});
  };
  for (const bool is_v1d : {false, true}) {
    add(18, {false, {2, 2, 2, 2}, is_v1d});
    add(34, {false, {3, 4, 6, 3}, is_v1d});
    add_deep(50, {true, {3, 4, 6, 3}, is_v1d});
    add_deep(101, {true, {3, 4, 23, 3}, is_v1d});
    add_deep(152, {true, {3, 8, 36, 3}, is_v1d});
  }
  return all;
}

}  // namespace boxwright
