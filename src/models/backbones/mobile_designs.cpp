// The tables of the MobileNet and EfficientNet papers. A run of blocks is: kind, count, size,
// stride, expansion, channels, and whether it is excited.

#include "models/backbones/mobile.h"

namespace boxwright {
namespace {

using enum MobileDesign::Kind;
constexpr Activation kRelu = Activation::relu;

MobileDesign mobilenet_v1() {
  return {.stages = {{{separable, 1, 3, 1, 1, 64}},
                     {{separable, 2, 3, 2, 1, 128}},
                     {{separable, 2, 3, 2, 1, 256}},
                     {{separable, 6, 3, 2, 1, 512}},
                     {{separable, 2, 3, 2, 1, 1024}}},
          .head = MobileDesign::Head::none,
          .is_v1 = true};
}

MobileDesign mobilenet_v2() {
  return {.stages = {{{separable, 1, 3, 1, 1, 16}},
                     {{inverted, 2, 3, 2, 6, 24}},
                     {{inverted, 3, 3, 2, 6, 32}},
                     {{inverted, 4, 3, 2, 6, 64}},
                     {{inverted, 3, 3, 1, 6, 96}},
                     {{inverted, 3, 3, 2, 6, 160}},
                     {{inverted, 1, 3, 1, 6, 320}}}};
}

// The paper halves the last stages for detection.
MobileDesign mobilenet_v3_large(double tail) {
  return {Activation::hard_swish,
          16,
          {{{separable, 1, 3, 1, 1, 16, false, kRelu}},
           {{inverted, 1, 3, 2, 4, 24, false, kRelu}, {inverted, 1, 3, 1, 3, 24, false, kRelu}},
           {{inverted, 3, 5, 2, 3, 40, true, kRelu}},
           {{inverted, 1, 3, 2, 6, 80}, {inverted, 1, 3, 1, 2.5, 80}, {inverted, 2, 3, 1, 2.3, 80}},
           {{inverted, 2, 3, 1, 6, 112, true}},
           {{inverted, 3, 5, 2, 6, 160 * tail, true}},
           {{conv, 1, 1, 1, 1, 960 * tail}}},
          MobileDesign::Head::after_pooling,
          1280 * tail};
}

MobileDesign mobilenet_v3_small() {
  return {
      Activation::hard_swish,
      16,
      {{{separable, 1, 3, 2, 1, 16, true, kRelu}},
       {{inverted, 1, 3, 2, 4.5, 24, false, kRelu}, {inverted, 1, 3, 1, 3.67, 24, false, kRelu}},
       {{inverted, 1, 5, 2, 4, 40, true}, {inverted, 2, 5, 1, 6, 40, true}},
       {{inverted, 2, 5, 1, 3, 48, true}},
       {{inverted, 3, 5, 2, 6, 96, true}},
       {{conv, 1, 1, 1, 1, 576}}},
      MobileDesign::Head::after_pooling,
      1024};
}

MobileDesign efficientnet(double width, double depth) {
  return {.activation = Activation::silu,
          .stages = {{{separable, 1, 3, 1, 1, 16, true}},
                     {{inverted, 2, 3, 2, 6, 24, true}},
                     {{inverted, 2, 5, 2, 6, 40, true}},
                     {{inverted, 3, 3, 2, 6, 80, true}},
                     {{inverted, 3, 5, 1, 6, 112, true}},
                     {{inverted, 4, 5, 2, 6, 192, true}},
                     {{inverted, 1, 3, 1, 6, 320, true}}},
          .width = width,
          .depth = depth};
}

// Each size has the first six or seven of the same stages, each with its own count and channels.
MobileDesign efficientnet_v2(double stem, const std::vector<std::pair<int, double>>& sizes) {
  MobileDesign design{Activation::silu,
                      stem,
                      {{{conv, 0, 3, 1, 1}},
                       {{fused, 0, 3, 2, 4}},
                       {{fused, 0, 3, 2, 4}},
                       {{inverted, 0, 3, 2, 4, 0, true}},
                       {{inverted, 0, 3, 1, 6, 0, true}},
                       {{inverted, 0, 3, 2, 6, 0, true}},
                       {{inverted, 0, 3, 1, 6, 0, true}}}};
  design.stages.resize(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    std::tie(design.stages[i][0].count, design.stages[i][0].channels) = sizes[i];
  return design;
}

}  // namespace

std::vector<BackboneKind> mobile_backbones() {
  std::vector<BackboneKind> all;
  const auto add = [&](const char* name, const char* title, const std::string& weights,
                       const MobileDesign& design, const Settings& settings = {}) {
    all.push_back({name, title, weights.empty() ? "none" : "hf:timm/" + weights,
                   std::bind_front(build_mobile, design), settings, /*is_mobile=*/true});
  };
  const Setting centred{"model.backbone.pixels", "centred"};
  const Setting same{"model.padding", "same"};
  const Setting epsilon{"model.backbone.norm_epsilon", "0.001"};
  add("mobilenetv1", "MobileNetV1", "mobilenetv1_100.ra4_e3600_r224_in1k", mobilenet_v1(),
      {centred});
  add("mobilenetv2", "MobileNetV2", "mobilenetv2_100.ra_in1k", mobilenet_v2());
  add("mobilenetv3", "MobileNetV3-Large", "mobilenetv3_large_100.ra_in1k", mobilenet_v3_large(1));
  add("mobilenetv3_reduced", "MobileNetV3-Large with half its tail", "", mobilenet_v3_large(0.5),
      {centred, epsilon});
  add("mobilenetv3_small", "MobileNetV3-Small", "mobilenetv3_small_100.lamb_in1k",
      mobilenet_v3_small());
  add("efficientnet_b0", "EfficientNet-B0", "efficientnet_b0.ra_in1k", efficientnet(1, 1));
  add("efficientnet_b1", "EfficientNet-B1", "efficientnet_b1.ft_in1k", efficientnet(1, 1.1));
  add("efficientnet_b2", "EfficientNet-B2", "efficientnet_b2.ra_in1k", efficientnet(1.1, 1.2));
  add("efficientnet_b3", "EfficientNet-B3", "efficientnet_b3.ra2_in1k", efficientnet(1.2, 1.4));
  add("efficientnet_b4", "EfficientNet-B4", "efficientnet_b4.ra2_in1k", efficientnet(1.4, 1.8));
  add("efficientnet_b5", "EfficientNet-B5", "tf_efficientnet_b5.ra_in1k", efficientnet(1.6, 2.2),
      {same, epsilon});
  add("efficientnet_b6", "EfficientNet-B6", "tf_efficientnet_b6.aa_in1k", efficientnet(1.8, 2.6),
      {same, epsilon});
  add("efficientnet_b7", "EfficientNet-B7", "tf_efficientnet_b7.ra_in1k", efficientnet(2, 3.1),
      {same, epsilon});
  add("efficientnetv2_b0", "EfficientNetV2-B0", "tf_efficientnetv2_b0.in1k",
      efficientnet_v2(32, {{1, 16}, {2, 32}, {2, 48}, {3, 96}, {5, 112}, {8, 192}}),
      {same, epsilon});
  add("efficientnetv2_s", "EfficientNetV2-S", "tf_efficientnetv2_s.in21k_ft_in1k",
      efficientnet_v2(24, {{2, 24}, {4, 48}, {4, 64}, {6, 128}, {9, 160}, {15, 256}}),
      {same, epsilon, centred});
  add("efficientnetv2_m", "EfficientNetV2-M", "tf_efficientnetv2_m.in21k_ft_in1k",
      efficientnet_v2(24, {{3, 24}, {5, 48}, {5, 80}, {7, 160}, {14, 176}, {18, 304}, {5, 512}}),
      {same, epsilon, centred});
  add("efficientnetv2_l", "EfficientNetV2-L", "tf_efficientnetv2_l.in21k_ft_in1k",
      efficientnet_v2(32, {{4, 32}, {7, 64}, {7, 96}, {10, 192}, {19, 224}, {25, 384}, {7, 640}}),
      {same, epsilon, centred});
  return all;
}

}  // namespace boxwright
