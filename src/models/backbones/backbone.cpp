#include "models/backbones/backbone.h"

#include "ops/images.h"

namespace boxwright {

int64_t whole_channels(double wanted) {
  const int64_t nearest = std::max<int64_t>(static_cast<int64_t>(wanted + 4) / 8 * 8, 8);
  return static_cast<double>(nearest) < 0.9 * wanted ? nearest + 8 : nearest;
}

void BackboneOptions::describe(Schema& schema) {
  schema.field("width", width, "Multiplies the backbone's channels").between(0.1, 4);
  schema.choice("pixels", pixels, {"imagenet", "centred"},
                "Pixels are scaled by ImageNet's mean and deviation, or to between -1 and 1");
  schema.field("norm_epsilon", norm_epsilon, "Added to variances in the backbone")
      .between(1e-12, 1);
}

std::array<double, 3> BackboneOptions::mean() const {
  return pixels == Pixels::imagenet ? std::array{123.675, 116.28, 103.53}
                                    : std::array{127.5, 127.5, 127.5};
}

std::array<double, 3> BackboneOptions::deviation() const {
  return pixels == Pixels::imagenet ? std::array{58.395, 57.12, 57.375} : mean();
}

Maps Backbone::forward(const at::Tensor& images, bool training, at::ScalarType precision, int level,
                       int last_level) const {
  Maps maps;
  at::Tensor map = ops::normalize_images(images, options_.mean(), options_.deviation(), precision);
  for (int next = kFinestLevel; next <= last_level; ++next) {
    map = stage(next, std::move(map), training);
    if (next >= level) maps.push_back(map);
  }
  return maps;
}

at::Tensor Backbone::pool(const at::Tensor& map, bool training) const {
  const at::Tensor means = map.permute({0, 2, 3, 1}).mean({1, 2});
  return after_pooling_.empty()
             ? means
             : run(after_pooling_, means.reshape({-1, map.size(1), 1, 1}), training).flatten(1);
}

const std::vector<BackboneKind>& all_backbones() {
  static const std::vector<BackboneKind> all = [] {
    std::vector<BackboneKind> list;
    for (const auto some :
         {mobile_backbones, resnet_backbones, resnet_v2_backbones, darknet_backbones})
      std::ranges::move(some(), std::back_inserter(list));
    return list;
  }();
  return all;
}

}  // namespace boxwright
