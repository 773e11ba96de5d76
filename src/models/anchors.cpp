#include "models/anchors.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "device/constants.h"

namespace boxwright {

using Kind = AnchorOptions::Kind;
using Convention = AnchorOptions::Convention;

void AnchorOptions::describe(Schema& schema) {
  const Field& name =
      schema.choice("kind", kind, {"multiscale", "ssd", "grid"},
                    "Sizes follow each map's stride, grow evenly from map to map, or are given");
  schema.choice("convention", convention, {"tensorflow", "torchvision", "effdet"},
                "Whose order, rounding and centring the anchors have");
  schema.field("ratios", ratios, "Each anchor's width over its height").between(0.02, 50);
  schema.field("scale", scale, "The smallest anchor's side, in strides")
      .between(0.1, 64)
      .only_with(name, {"multiscale"});
  schema.field("per_octave", per_octave, "Sizes on each map")
      .between(1, 8)
      .only_with(name, {"multiscale"});
  schema.field("first_share", first_share, "The first map's anchors, as a share of the input")
      .between(0.001, 2)
      .only_with(name, {"ssd"});
  schema.field("last_share", last_share, "Likewise the last map's")
      .between(0.001, 2)
      .only_with(name, {"ssd"});
  schema
      .field("reduce_first", reduce_first,
             "Whether the first map has only three, one of them small")
      .only_with(name, {"ssd"});
  schema.field("sizes", sizes, "Sides in pixels, on every map")
      .between(1, 8192)
      .only_with(name, {"grid"});
}

Anchors::Anchors(AnchorOptions options, int first_level, size_t levels)
    : options_(std::move(options)), first_level_(first_level), levels_(levels) {
  if (options_.ratios.empty() || options_.sizes.empty())
    throw InputError("model.anchors needs at least one ratio and one size. Add one.");
  if (options_.kind == Kind::ssd && options_.convention == Convention::effdet)
    throw InputError(
        "effdet has no ssd anchors. Set model.anchors.convention to tensorflow or torchvision.");
}

Anchors::Sides Anchors::step_of(size_t map, Size input, const at::Tensor& cells) const {
  const Sides even{input.width / static_cast<double>(cells.size(3)),
                   input.height / static_cast<double>(cells.size(2))};
  if (options_.kind == Kind::ssd || options_.convention == Convention::effdet) return even;
  if (options_.convention == Convention::torchvision)
    return {std::floor(even.x), std::floor(even.y)};
  const auto stride = static_cast<double>(stride_of(first_level_ + static_cast<int>(map)));
  return {stride, stride};
}

Anchors::Sides Anchors::first_centre(Size input, Sides step) const {
  if (options_.kind == Kind::ssd || options_.convention == Convention::effdet)
    return {step.x / 2, step.y / 2};
  if (options_.kind == Kind::grid || options_.convention == Convention::torchvision) return {};
  return {std::fmod(input.width, step.x) == 0 ? step.x / 2 : 0,
          std::fmod(input.height, step.y) == 0 ? step.y / 2 : 0};
}

std::vector<Anchors::Sides> Anchors::ssd_shapes(size_t map, Size input) const {
  const bool is_torchvision = options_.convention == Convention::torchvision;
  const auto share_of = [&](size_t index) {
    return index == levels_ ? 1
                            : std::lerp(options_.first_share, options_.last_share,
                                        static_cast<double>(index) /
                                            static_cast<double>(std::max<size_t>(levels_ - 1, 1)));
  };
  const auto shape = [&](double share, double ratio) {
    const Sides shares{share * std::sqrt(ratio), share / std::sqrt(ratio)};
    if (is_torchvision)
      return Sides{std::min(shares.x, 1.0) * input.width, std::min(shares.y, 1.0) * input.height};
    const int shorter = std::min(input.width, input.height);
    return Sides{shares.x * shorter, shares.y * shorter};
  };
  const double share = share_of(map);
  if (map == 0 && options_.reduce_first) return {shape(0.1, 1), shape(share, 2), shape(share, 0.5)};
  std::vector<Sides> all;
  all.reserve(options_.ratios.size() + 1);
  for (const double ratio : options_.ratios) all.push_back(shape(share, ratio));
  all.insert(is_torchvision ? all.begin() + 1 : all.end(),
             shape(std::sqrt(share * share_of(map + 1)), 1));
  return all;
}

std::vector<Anchors::Sides> Anchors::shapes(size_t map, Size input, Sides step) const {
  if (options_.kind == Kind::ssd) return ssd_shapes(map, input);
  const bool is_effdet = options_.convention == Convention::effdet;
  const auto stride = static_cast<double>(stride_of(first_level_ + static_cast<int>(map)));
  const auto shape = [&](size_t size, double ratio) -> Sides {
    const double side =
        options_.kind == Kind::grid
            ? options_.sizes[size]
            : options_.scale * stride * std::exp2(static_cast<double>(size) / options_.per_octave);
    const double root = std::sqrt(ratio);
    if (is_effdet)
      return {side * (step.x / stride) * rounded(root, 1),
              side * (step.y / stride) * rounded(1 / root, 1)};
    if (options_.convention == Convention::tensorflow) return {side * root, side / root};
    return {2 * std::nearbyint(std::floor(side) * root / 2),
            2 * std::nearbyint(std::floor(side) / root / 2)};
  };
  const size_t sizes = options_.kind == Kind::grid ? options_.sizes.size() : options_.per_octave;
  const size_t ratios = options_.ratios.size();
  std::vector<Sides> all(sizes * ratios);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = is_effdet ? shape(i / ratios, options_.ratios[i % ratios])
                       : shape(i % sizes, options_.ratios[i / sizes]);
  return all;
}

at::Tensor Anchors::boxes(Size input, const Maps& maps) const {
  std::vector<float> corners;
  for (size_t map = 0; map < maps.size(); ++map) {
    const Sides step = step_of(map, input, maps[map]);
    const Sides first = first_centre(input, step);
    const std::vector<Sides> in_cell = shapes(map, input, step);
    for (int row = 0; row < maps[map].size(2); ++row) {
      for (int column = 0; column < maps[map].size(3); ++column) {
        const double x = first.x + column * step.x;
        const double y = first.y + row * step.y;
        for (const auto [width, height] : in_cell) {
          for (const double edge : {x - width / 2, y - height / 2, x + width / 2, y + height / 2})
            corners.push_back(static_cast<float>(edge));
        }
      }
    }
  }
  return constant(at::tensor(corners).view({-1, 4}), maps[0].options().dtype(at::kFloat));
}

void BoxCoder::describe(Schema& schema) {
  schema.field("centre_scale", centre_scale, "Multiplies the code of a box's centre")
      .between(0.01, 100);
  schema.field("side_scale", side_scale, "Multiplies the code of its sides").between(0.01, 100);
}

at::Tensor BoxCoder::encode(const at::Tensor& boxes, const at::Tensor& anchors) const {
  const at::Tensor sides = sides_of(anchors);
  return at::cat({(centres_of(boxes) - centres_of(anchors)) / sides * centre_scale,
                  (sides_of(boxes).clamp_min(1e-3) / sides).log() * side_scale},
                 -1);
}

at::Tensor BoxCoder::decode(const at::Tensor& codes, const at::Tensor& anchors) const {
  const double most_growth = std::log(1000.0 / 16);  // Keeps an untrained network's boxes finite.
  const at::Tensor sides = sides_of(anchors);
  return box_around(codes.slice(-1, 0, 2) * (sides / centre_scale) + centres_of(anchors),
                    (codes.slice(-1, 2, 4) / side_scale).clamp_max(most_growth).exp() * sides);
}

at::Tensor cells_of(const at::Tensor& map) {
  const auto along = [&](int64_t side) {
    return at::arange(map.size(side), map.options().dtype(at::kFloat));
  };
  return at::stack(at::meshgrid({along(3), along(2)}, "xy"), -1).flatten(0, 1);
}

at::Tensor box_around(const at::Tensor& centres, const at::Tensor& sides) {
  const at::Tensor halves = sides / 2;
  return at::cat({centres - halves, centres + halves}, -1);
}

at::Tensor centres_of(const at::Tensor& boxes) {
  return (boxes.slice(-1, 0, 2) + boxes.slice(-1, 2, 4)) / 2;
}

at::Tensor unless_thinner(const at::Tensor& scores, const at::Tensor& boxes, double least_side) {
  const at::Tensor is_wide = sides_of(boxes) >= least_side;
  return scores * is_wide.select(-1, 0) * is_wide.select(-1, 1);
}

at::Tensor sides_of(const at::Tensor& boxes) {
  return boxes.slice(-1, 2, 4) - boxes.slice(-1, 0, 2);
}

}  // namespace boxwright
