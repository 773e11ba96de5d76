// Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks".

#include "models/backbones/backbone.h"
#include "models/layers.h"

namespace boxwright {
namespace {

struct StageShape {
  int64_t channels;
  size_t blocks;
  int64_t stride;
  size_t map;  // The backbone's map that this stage leads to.
};

// After the stem and the first stage, which has no expansion.
constexpr auto kStages = std::to_array<StageShape>(
    {{24, 2, 2, 0}, {32, 3, 2, 0}, {64, 4, 2, 1}, {96, 3, 1, 1}, {160, 3, 2, 2}, {320, 1, 1, 2}});
constexpr int64_t kExpansion = 6;
constexpr int64_t kStemChannels = 32;
constexpr int64_t kFirstStageChannels = 16;
constexpr int64_t kClassifierChannels = 1280;

class MobileNetV2 : public Backbone {
 public:
  MobileNetV2(const Scope& scope, Ending ending) {
    const Scope first = scope / "blocks" / 0 / 0;
    add({{conv_layer(scope / "conv_stem", scope / "bn1", {3, kStemChannels, 3, 2},
                     Activation::relu6),
          conv_layer(first / "conv_dw", first / "bn1", depthwise(kStemChannels, 3),
                     Activation::relu6),
          conv_layer(first / "conv_pw", first / "bn2", {kStemChannels, kFirstStageChannels},
                     Activation::none)},
         false,
         0});
    int64_t inputs = kFirstStageChannels;
    for (size_t index = 1; const StageShape& stage : kStages) {
      for (size_t block = 0; block < stage.blocks; ++block) {
        add(inverted_residual(scope / "blocks" / index / block, inputs, stage, block > 0));
        inputs = stage.channels;
      }
      ++index;
    }
    if (ending == Ending::classifier) {
      add({{conv_layer(scope / "conv_head", scope / "bn2", {inputs, kClassifierChannels},
                       Activation::relu6)},
           false,
           kStages.back().map});
    }
  }

  Channels channels() const override {
    Channels channels{};
    for (const Block& block : blocks_) channels[block.map] = block.layers.back().weight.size(0);
    return channels;
  }

 private:
  struct Block {
    Chain layers;
    bool has_residual;
    size_t map;
  };

  static Block inverted_residual(const Scope& scope, int64_t inputs, const StageShape& stage,
                                 bool has_residual) {
    const int64_t wide = inputs * kExpansion;
    const int64_t stride = has_residual ? 1 : stage.stride;
    return {{conv_layer(scope / "conv_pw", scope / "bn1", {inputs, wide}, Activation::relu6),
             conv_layer(scope / "conv_dw", scope / "bn2", depthwise(wide, 3, stride),
                        Activation::relu6),
             conv_layer(scope / "conv_pwl", scope / "bn3", {wide, stage.channels}, Activation::none,
                        has_residual ? 0 : 1)},
            has_residual,
            stage.map};
  }

  // Where nothing else reads the map between two blocks, they make one chain.
  void add(const Block& block) {
    if (blocks_.empty() || block.has_residual || blocks_.back().has_residual ||
        blocks_.back().map != block.map) {
      blocks_.push_back(block);
    } else {
      Chain& layers = blocks_.back().layers;
      layers.insert(layers.end(), block.layers.begin(), block.layers.end());
    }
  }

  Maps forward_normalized(const at::Tensor& input, bool training) const override {
    Maps maps;
    at::Tensor map = input;
    for (const Block& block : blocks_) {
      map = ops::conv_chain(map, block.layers, training, block.has_residual ? map : at::Tensor());
      maps[block.map] = map;
    }
    return maps;
  }

  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<Backbone> make_mobilenet_v2(const Scope& scope, Backbone::Ending ending) {
  return std::make_unique<MobileNetV2>(scope, ending);
}

}  // namespace boxwright
