#include "models/backbones/backbone.h"

#include "core/error.h"
#include "ops/images.h"

namespace boxwright {

int64_t whole_channels(double wanted) {
  const int64_t nearest = std::max<int64_t>(static_cast<int64_t>(wanted + 4) / 8 * 8, 8);
  return static_cast<double>(nearest) < 0.9 * wanted ? nearest + 8 : nearest;
}

void BackboneOptions::describe(Schema& schema) {
  schema.field("width", width, "Multiplies the backbone's channels").between(0.1, 4);
  const Field& name = schema.choice(
      "pixels", pixels, {"imagenet", "centred", "given"},
      "Pixels are scaled by ImageNet's mean and deviation, to between -1 and 1, or as given");
  schema.field("mean", given_mean, "Of red, green and blue, from 0 to 255")
      .only_with(name, {"given"});
  schema.field("deviation", given_deviation, "Likewise").at_least(1e-6).only_with(name, {"given"});
  schema.field("norm_epsilon", norm_epsilon, "Added to variances in the backbone")
      .between(1e-12, 1);
  schema.field("norm_momentum", norm_momentum, "In the backbone, in place of model.norm_momentum")
      .between(0, 1);
  std::vector<std::string> names = ops::activation_names();
  names[0] = "own";
  schema.choice("activation", activation, names, "In place of the backbone's own activations");
}

Scope BackboneOptions::scope_in(const Scope& model) const {
  if (given_mean.size() != 3 || given_deviation.size() != 3)
    throw InputError(
        "model.backbone.mean and deviation need three values each: red, green and blue.");
  Scope scope = model.with_norm_epsilon(norm_epsilon) / "backbone";
  scope.style.norm_momentum = norm_momentum.value_or(scope.style.norm_momentum);
  const std::vector<std::string> names = ops::activation_names();
  if (const auto found = std::ranges::find(names, activation); found != names.end())
    scope.style.activation = static_cast<Activation>(found - names.begin());
  return scope;
}

std::array<double, 3> BackboneOptions::mean() const {
  if (pixels == Pixels::given) return {given_mean.at(0), given_mean.at(1), given_mean.at(2)};
  return pixels == Pixels::imagenet ? std::array{123.675, 116.28, 103.53}
                                    : std::array{127.5, 127.5, 127.5};
}

std::array<double, 3> BackboneOptions::deviation() const {
  if (pixels == Pixels::given)
    return {given_deviation.at(0), given_deviation.at(1), given_deviation.at(2)};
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
         {mobile_backbones, resnet_backbones, resnet_v2_backbones, darknet_backbones,
          inception_backbones, hourglass_backbones, hgnet_backbones})
      std::ranges::move(some(), std::back_inserter(list));
    return list;
  }();
  return all;
}

}  // namespace boxwright
