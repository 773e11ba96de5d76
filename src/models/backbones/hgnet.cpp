// PaddlePaddle's HGNetV2: blocks whose layers all feed one wide 1x1 layer.

#include "core/format.h"
#include "models/backbones/backbone.h"

namespace boxwright {
namespace {

struct HgDesign {
  int stem;
  int layers;                  // In each block.
  std::array<int, 5> widths;   // Before the first stage, and after each.
  std::array<int, 4> middles;  // Of each stage's layers.
  std::array<int, 4> blocks;
};

ConvLayer layer_in(const Scope& scope, const ConvShape& shape, Activation activation) {
  return conv_layer(scope / "conv", scope / "bn", shape, activation);
}

// A layer with ReLU, and then one learnt scale and one shift for the whole map.
Chain unit(const Scope& scope, const ConvShape& shape, Chain before = {}) {
  ConvLayer& layer = before.emplace_back(layer_in(scope, shape, Activation::relu));
  layer.gain = (scope / "lab").constant("scale", 1, 1, Role::offset);
  layer.offset = (scope / "lab").constant("bias", 1, 0, Role::offset);
  if (shape.size % 2 == 0) layer.padding = ops::Padding::same;
  return before;
}

class Stem {
 public:
  Stem(const Scope& scope, int64_t width, int64_t outputs)
      : first_(unit(scope / "stem1", {3, width, 3, 2})),
        narrow_(unit(scope / "stem2a", {width, width / 2, 2})),
        wide_(unit(scope / "stem2b", {width / 2, width, 2})),
        merge_(unit(scope / "stem3", {2 * width, width, 3, 2})),
        last_(unit(scope / "stem4", {width, outputs})) {}

  at::Tensor operator()(const at::Tensor& pixels, bool training) const {
    const at::Tensor map = run(first_, pixels, training);
    const at::Tensor pooled =
        at::max_pool2d(at::constant_pad_nd(map, {0, 1, 0, 1}), {2, 2}, {1, 1}, {0, 0});
    const at::Tensor filtered = run(wide_, run(narrow_, map, training), training);
    return run(last_, run(merge_, at::cat({pooled, filtered}, 1), training), training);
  }

 private:
  Chain first_;
  Chain narrow_;
  Chain wide_;
  Chain merge_;
  Chain last_;
};

class HgBlock {
 public:
  HgBlock(const Scope& scope, int64_t inputs, int64_t middle, int64_t outputs, int layers,
          bool is_light) {
    for (int i = 0; i < layers; ++i) {
      const Scope own = scope / "layers" / i;
      const int64_t before = i == 0 ? inputs : middle;
      layers_.push_back(is_light
                            ? unit(own / "conv2", depthwise(middle, 5),
                                   {layer_in(own / "conv1", {before, middle}, Activation::none)})
                            : unit(own, {before, middle, 3}));
    }
    ending_ = {unit(scope / "aggregation" / 0, {inputs + layers * middle, outputs / 2}),
               unit(scope / "aggregation" / 1, {outputs / 2, outputs})};
  }

  at::Tensor operator()(const at::Tensor& input, bool training) const {
    Maps maps{input};
    for (const Chain& layer : layers_) maps.push_back(run(layer, maps.back(), training));
    return run(ending_[1], run(ending_[0], at::cat(maps, 1), training), training);
  }

 private:
  std::vector<Chain> layers_;
  std::vector<Chain> ending_;
};

class HgNet : public Backbone {
 public:
  HgNet(const BackboneContext& context, const HgDesign& design)
      : Backbone(context),
        stem_(context.scope / "stem", context.options.widened(design.stem),
              context.options.widened(design.widths[0])) {
    const BackboneOptions& options = context.options;
    for (size_t i = 0; i < kLevels; ++i) {
      const Scope scope = context.scope / "stages" / i;
      const int64_t inputs = options.widened(design.widths[i]);
      channels_[i] = options.widened(design.widths[i + 1]);
      if (i > 0)
        downs_[i] = {layer_in(scope / "downsample", depthwise(inputs, 3, 2), Activation::none)};
      for (int block = 0; block < design.blocks[i]; ++block) {
        blocks_[i].emplace_back(scope / "blocks" / block, block == 0 ? inputs : channels_[i],
                                options.widened(design.middles[i]), channels_[i], design.layers,
                                /*is_light=*/i >= 2);
      }
    }
  }

  at::Tensor stage(int level, at::Tensor map, bool training) const override {
    const size_t i = level - kFinestLevel;
    map = i == 0 ? stem_(map, training) : run(downs_[i], map, training);
    for (const HgBlock& block : blocks_[i])
      map = &block == blocks_[i].data() ? block(map, training) : map + block(map, training);
    return map;
  }

 private:
  Stem stem_;
  std::array<Chain, kLevels> downs_;
  std::array<std::vector<HgBlock>, kLevels> blocks_;
};

BackboneKind kind_of(int number, const HgDesign& design) {
  return {formatted("hgnetv2_b{}", number), formatted("HGNetV2-B{}", number),
          formatted("hf:timm/hgnetv2_b{}.ssld_stage2_ft_in1k", number),
          [design](const BackboneContext& context) {
            return std::make_unique<HgNet>(context, design);
          }};
}

}  // namespace

std::vector<BackboneKind> hgnet_backbones() {
  return {kind_of(0, {16, 3, {16, 64, 256, 512, 1024}, {16, 32, 64, 128}, {1, 1, 2, 1}}),
          kind_of(2, {24, 4, {32, 96, 384, 768, 1536}, {32, 64, 128, 256}, {1, 1, 3, 1}})};
}

}  // namespace boxwright
