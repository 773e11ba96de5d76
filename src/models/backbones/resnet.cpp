// He et al., "Deep Residual Learning for Image Recognition", with a bottleneck's stride in its 3x3.

#include "models/backbones/backbone.h"
#include "models/layers.h"
#include "ops/images.h"

namespace boxwright {
namespace {

constexpr int64_t kStemChannels = 64;

struct Block {
  Chain layers;
  Chain shortcut;  // Empty where the input already has the output's shape.
};

Block make_block(const Scope& scope, bool is_bottleneck, int64_t inputs, int64_t width,
                 int64_t stride) {
  const int64_t outputs = is_bottleneck ? 4 * width : width;
  const std::vector<ConvShape> shapes =
      is_bottleneck
          ? std::vector<ConvShape>{{inputs, width}, {width, width, 3, stride}, {width, outputs}}
          : std::vector<ConvShape>{{inputs, width, 3, stride}, {width, outputs, 3}};
  Block block;
  for (size_t number = 1; number <= shapes.size(); ++number) {
    block.layers.push_back(conv_layer(scope / std::format("conv{}", number),
                                      scope / std::format("bn{}", number), shapes[number - 1],
                                      Activation::relu, number < shapes.size() ? 1 : 0));
  }
  if (stride > 1 || inputs != outputs) {
    block.shortcut.push_back(conv_layer(scope / "downsample" / 0, scope / "downsample" / 1,
                                        {inputs, outputs, 1, stride}, Activation::none));
  }
  return block;
}

int64_t outputs_of(const Block& block) { return block.layers.back().weight.size(0); }

class ResNet : public Backbone {
 public:
  ResNet(const Scope& scope, bool has_bottlenecks, const std::array<size_t, 4>& depths)
      : stem_{conv_layer(scope / "conv1", scope / "bn1", {3, kStemChannels, 7, 2},
                         Activation::relu)} {
    int64_t inputs = kStemChannels;
    int64_t width = kStemChannels;
    for (size_t stage = 0; stage < stages_.size(); ++stage, width *= 2) {
      for (size_t block = 0; block < depths[stage]; ++block) {
        stages_[stage].push_back(make_block(scope / std::format("layer{}", stage + 1) / block,
                                            has_bottlenecks, inputs, width,
                                            stage > 0 && block == 0 ? 2 : 1));
        inputs = outputs_of(stages_[stage].back());
      }
    }
  }

  Channels channels() const override {
    return {outputs_of(stages_[1][0]), outputs_of(stages_[2][0]), outputs_of(stages_[3][0])};
  }

 private:
  Maps forward_normalized(const at::Tensor& input, bool training) const override {
    Maps maps;
    at::Tensor map = ops::max_pool(ops::conv_chain(input, stem_, training));
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      for (const Block& block : stages_[stage]) {
        const at::Tensor shortcut =
            block.shortcut.empty() ? map : ops::conv_chain(map, block.shortcut, training);
        map = ops::conv_chain(map, block.layers, training, shortcut);
      }
      if (stage > 0) maps[stage - 1] = map;
    }
    return maps;
  }

  Chain stem_;
  std::array<std::vector<Block>, 4> stages_;
};

}  // namespace

std::unique_ptr<Backbone> make_resnet(const Scope& scope, bool has_bottlenecks,
                                      const std::array<size_t, 4>& depths) {
  return std::make_unique<ResNet>(scope, has_bottlenecks, depths);
}

}  // namespace boxwright
