// Inception v2, from Ioffe and Szegedy, "Batch Normalization", and Inception-ResNet v2, from
// Szegedy et al., "Inception-v4". Every layer is padded, as detectors have them, so that the maps
// line up.

#include "core/format.h"
#include "models/backbones/backbone.h"
#include "ops/images.h"

namespace boxwright {
namespace {

enum class Pool : uint8_t { none, mean, max, halving };  // All are 3x3.

struct Layer {
  double channels = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t width = 0;
};

struct BranchDesign {
  std::vector<Layer> layers;
  Pool pool = Pool::none;
};

BranchDesign line(std::initializer_list<Layer> layers, Pool pool = Pool::none) {
  return {layers, pool};
}

struct InceptionBlock {
  std::vector<std::pair<Pool, Chain>> branches;
  // If it has a merging layer, the block adds that layer's output, times the scale, to its input.
  Chain merge;
  double scale = 1;
  Activation activation = Activation::none;
};

class Inception : public Backbone {
 public:
  explicit Inception(const BackboneContext& context) : Backbone(context), context_(context) {}

  at::Tensor stage(int level, at::Tensor map, bool training) const override {
    for (const InceptionBlock& block : stages_[level - kFinestLevel]) {
      Maps parts;
      for (const auto& [pool, layers] : block.branches)
        parts.push_back(run(layers, pooled(map, pool), training));
      const at::Tensor joined = parts.size() == 1 ? parts[0] : at::cat(parts, 1);
      map = block.merge.empty()
                ? joined
                : ops::activate(map + run(block.merge, joined, training) * block.scale,
                                block.activation);
    }
    return map;
  }

  void begin_stage() { ++stage_; }
  void add_pool() { add("", {line({}, Pool::halving)}); }
  void add_layer(std::string_view name, const Layer& layer, const Chain& before = {}) {
    Chain layers = before;
    layers.push_back(make_layer(context_.scope / name,
                                before.empty() ? outputs_ : before.back().outputs(), layer));
    finish({.branches = {std::pair(Pool::none, layers)}}, layers.back().outputs());
  }

  // The names are timm's.
  InceptionBlock& add(const std::string& name, const std::vector<BranchDesign>& designs) {
    InceptionBlock block;
    int64_t outputs = 0;
    for (const auto& [layers, pool] : designs) {
      const Scope branch = context_.scope / name / formatted("branch{}", block.branches.size());
      const size_t first = pool == Pool::none ? 0 : 1;
      Chain chain;
      int64_t inputs = outputs_;
      for (const Layer& layer : layers) {
        chain.push_back(make_layer(
            first + layers.size() > 1 ? branch / (first + chain.size()) : branch, inputs, layer));
        inputs = chain.back().outputs();
      }
      outputs += inputs;
      block.branches.emplace_back(pool, chain);
    }
    return finish(block, outputs);
  }

  void add_residual(const std::string& name, const std::vector<BranchDesign>& designs, double scale,
                    Activation activation = Activation::relu) {
    const int64_t inputs = outputs_;
    InceptionBlock& block = add(name, designs);
    block.merge = {plain_conv(context_.scope / name / "conv2d", {outputs_, inputs}, 0)};
    block.scale = scale;
    block.activation = activation == Activation::none
                           ? activation
                           : context_.scope.style.activation.value_or(activation);
    channels_[stage_] = outputs_ = inputs;
  }

 private:
  ConvLayer make_layer(const Scope& scope, int64_t inputs, const Layer& layer) const {
    return conv_layer(scope / "conv", scope / "bn",
                      {inputs, context_.options.widened(layer.channels), layer.size, layer.stride,
                       1, layer.width},
                      Activation::relu);
  }

  InceptionBlock& finish(const InceptionBlock& block, int64_t outputs) {
    channels_[stage_] = outputs_ = outputs;
    return stages_[stage_].emplace_back(block);
  }

  at::Tensor pooled(const at::Tensor& map, Pool pool) const {
    if (pool == Pool::none) return map;
    if (pool == Pool::halving) return ops::max_pool(map, context_.scope.style.padding);
    if (pool == Pool::max) return at::max_pool2d(map, {3, 3}, {1, 1}, {1, 1});
    return at::avg_pool2d(map, {3, 3}, {1, 1}, {1, 1}, /*ceil_mode=*/false,
                          /*count_include_pad=*/false);
  }

  BackboneContext context_;
  std::array<std::vector<InceptionBlock>, kLevels> stages_;
  size_t stage_ = 0;
  int64_t outputs_ = 3;
};

std::unique_ptr<Backbone> inception_v2(const BackboneContext& context) {
  auto net = std::make_unique<Inception>(context);
  // The channels of a 1x1 branch; a 1x1 and a 3x3; a 1x1 and two 3x3; and a pool's 1x1.
  const auto mix = [&](const char* name, std::array<double, 6> sizes, Pool pool = Pool::mean) {
    const auto [a, b, c, d, e, f] = sizes;
    net->add(name,
             {line({{a}}), line({{b}, {c, 3}}), line({{d}, {e, 3}, {e, 3}}), line({{f}}, pool)});
  };
  const auto halve = [&](const char* name, std::array<double, 4> sizes) {
    const auto [b, c, d, e] = sizes;
    net->add(name,
             {line({{b}, {c, 3, 2}}), line({{d}, {e, 3}, {e, 3, 2}}), line({}, Pool::halving)});
  };
  net->add_layer(
      "conv2d_1a", {64},
      {plain_conv(context.scope / "conv2d_1a" / "spatial", {3, 24, 7, 2, 3}, {}, kEvenGain)});
  net->add_pool();
  net->add_layer("conv2d_2b", {64});
  net->add_layer("conv2d_2c", {192, 3});
  net->begin_stage();
  net->add_pool();
  mix("mixed_3b", {64, 64, 64, 64, 96, 32});
  mix("mixed_3c", {64, 64, 96, 64, 96, 64});
  net->begin_stage();
  halve("mixed_4a", {128, 160, 64, 96});
  mix("mixed_4b", {224, 64, 96, 96, 128, 128});
  mix("mixed_4c", {192, 96, 128, 96, 128, 128});
  if (context.ending == Ending::ssd) net->begin_stage();
  mix("mixed_4d", {160, 128, 160, 128, 160, 96});
  mix("mixed_4e", {96, 128, 192, 160, 192, 96});
  if (context.ending != Ending::ssd) net->begin_stage();
  halve("mixed_5a", {128, 192, 192, 256});
  mix("mixed_5b", {352, 192, 320, 160, 224, 128});
  mix("mixed_5c", {352, 192, 320, 192, 224, 128}, Pool::max);
  return net;
}

std::unique_ptr<Backbone> inception_resnet_v2(const BackboneContext& context) {
  auto net = std::make_unique<Inception>(context);
  const auto repeat = [&](const char* name, int count, double scale,
                          const std::vector<BranchDesign>& designs) {
    for (int i = 0; i < count; ++i) net->add_residual(formatted("{}.{}", name, i), designs, scale);
  };
  const BranchDesign pool{{}, Pool::halving};
  net->add_layer("conv2d_1a", {32, 3, 2});
  net->add_layer("conv2d_2a", {32, 3});
  net->add_layer("conv2d_2b", {64, 3});
  net->add_pool();
  net->add_layer("conv2d_3b", {80});
  net->add_layer("conv2d_4a", {192, 3});
  net->begin_stage();
  net->add_pool();
  net->add("mixed_5b", {line({{96}}), line({{48}, {64, 5}}), line({{64}, {96, 3}, {96, 3}}),
                        line({{64}}, Pool::mean)});
  repeat("repeat", 10, 0.17, {line({{32}}), line({{32}, {32, 3}}), line({{32}, {48, 3}, {64, 3}})});
  net->begin_stage();
  net->add("mixed_6a", {line({{384, 3, 2}}), line({{256}, {256, 3}, {384, 3, 2}}), pool});
  repeat("repeat_1", 20, 0.1, {line({{192}}), line({{128}, {160, 1, 1, 7}, {192, 7, 1, 1}})});
  net->begin_stage();
  net->add("mixed_7a", {line({{256}, {384, 3, 2}}), line({{256}, {288, 3, 2}}),
                        line({{256}, {288, 3}, {320, 3, 2}}), pool});
  const std::vector<BranchDesign> last{line({{192}}),
                                       line({{192}, {224, 1, 1, 3}, {256, 3, 1, 1}})};
  repeat("repeat_2", 9, 0.2, last);
  net->add_residual("block8", last, 1, Activation::none);
  net->add_layer("conv2d_7b", {1536});
  return net;
}

}  // namespace

std::vector<BackboneKind> inception_backbones() {
  const Settings settings{{"model.backbone.pixels", "centred"},
                          {"model.backbone.norm_epsilon", "0.001"}};
  return {{"inception_v2", "Inception v2", "none", inception_v2, settings},
          {"inception_resnet_v2", "Inception-ResNet v2", "hf:timm/inception_resnet_v2.tf_in1k",
           inception_resnet_v2, settings}};
}

}  // namespace boxwright
