#include "models/necks/hybrid.h"

#include "core/format.h"
#include "device/constants.h"

namespace boxwright {
namespace {

constexpr int64_t kEncoderHeads = 8;

// [H * W, C]: sines and cosines of each cell's row, and then of its column.
at::Tensor waves_over(const at::Tensor& map) {
  constexpr double kLongestWave = 10000;
  const int64_t count = map.size(1) / 4;
  const at::Tensor rates = at::pow(kLongestWave, -at::arange(count, at::kDouble) / count);
  const at::Tensor cells = at::arange(map.size(2) * map.size(3)).unsqueeze(1);
  const at::Tensor rows = cells.floor_divide(map.size(3)) * rates;
  const at::Tensor columns = cells % map.size(3) * rates;
  return at::cat({rows.sin(), rows.cos(), columns.sin(), columns.cos()}, 1);
}

}  // namespace

void HybridOptions::describe(Schema& schema) {
  schema.field("branch_width", branch_width, "Channels in each branch of a mixing block")
      .between(1, 1024);
  schema.field("branch_depth", branch_depth, "Its pairs of a 3 x 3 and a 1 x 1 layer")
      .between(1, 8);
}

HybridEncoder::Mixer::Mixer(const Scope& scope, int64_t width, const HybridOptions& options) {
  const int64_t narrow = options.branch_width;
  const auto layer = [](const Scope& own, const ConvShape& shape,
                        Activation activation = Activation::silu) {
    return Chain{conv_layer(own, shape, activation)};
  };
  first_ = layer(scope / "conv1", {2 * width, 2 * width});
  for (const int i : {1, 2}) {
    const Scope own = scope / formatted("csp_rep{}", i);
    const int64_t inputs = i == 1 ? width : narrow;
    Branch branch{layer(own / "conv1", {inputs, narrow}), layer(own / "conv2", {inputs, narrow})};
    for (int pair = 0; pair < options.branch_depth; ++pair) {
      const Scope both = own / "bottlenecks" / pair;
      branch.pairs.emplace_back(layer(both / "conv1", {narrow, narrow, 3}, Activation::none),
                                layer(both / "conv2", {narrow, narrow}, Activation::none));
    }
    branch.last = layer(scope / formatted("conv{}", i + 1), {narrow, narrow, 3});
    branches_.push_back(std::move(branch));
  }
  last_ = layer(scope / "conv4", {2 * width + 2 * narrow, width});
}

at::Tensor HybridEncoder::Mixer::operator()(const at::Tensor& one, const at::Tensor& other,
                                            bool training) const {
  Maps all{run(first_, at::cat({one, other}, 1), training)};
  at::Tensor map =
      all[0].slice(1, one.size(1), 2 * one.size(1)).contiguous(at::MemoryFormat::ChannelsLast);
  for (const Branch& branch : branches_) {
    at::Tensor deep = run(branch.deep, map, training);
    for (const auto& [wide, point] : branch.pairs)
      deep = at::silu(run(wide, deep, training) + run(point, deep, training));
    map = all.emplace_back(run(branch.last, deep + run(branch.shallow, map, training), training));
  }
  return run(last_, at::cat(all, 1), training);
}

HybridEncoder::HybridEncoder(const Scope& scope, const Channels& inputs, int64_t width,
                             const HybridOptions& options)
    : attention_(scope / "attention", width, kEncoderHeads),
      feed_forward_(scope / "attention", width, Mlp::Curve::gelu) {
  for (size_t i = 0; i < inputs.size(); ++i)
    projections_.push_back(
        {conv_layer(scope / "projections" / i, {inputs[i], width}, Activation::none)});
  for (size_t i = 0; i + 1 < inputs.size(); ++i) {
    laterals_.push_back(
        {conv_layer(scope / "lateral_convs" / i, {width, width}, Activation::none)});
    downward_.emplace_back(scope / "fpn_blocks" / i, width, options);
  }
  for (size_t i = 0; i + 1 < inputs.size(); ++i) {
    const Scope own = scope / "downsample_convs" / i;
    strided_.push_back({conv_layer(own / "conv1", {width, width}, Activation::none),
                        conv_layer(own / "conv2", depthwise(width, 3, 2), Activation::none)});
    upward_.emplace_back(scope / "pan_blocks" / i, width, options);
  }
}

at::Tensor HybridEncoder::attend(const at::Tensor& map) const {
  const at::Tensor tokens = tokens_of(map);
  return feed_forward_(attention_(tokens, constant(waves_over(map), tokens.options())))
      .reshape({-1, map.size(2), map.size(3), map.size(1)})
      .permute({0, 3, 1, 2});
}

Maps HybridEncoder::operator()(Maps maps, bool training) const {
  for (size_t i = 0; i < maps.size(); ++i) maps[i] = run(projections_[i], maps[i], training);
  maps.back() = attend(maps.back());
  for (size_t i = 0; i < laterals_.size(); ++i) {
    at::Tensor& coarser = maps[maps.size() - 1 - i];
    at::Tensor& finer = maps[maps.size() - 2 - i];
    coarser = run(laterals_[i], coarser, training);
    finer = downward_[i](upsampled(coarser, finer), finer, training);
  }
  for (size_t i = 0; i < upward_.size(); ++i)
    maps[i + 1] = upward_[i](run(strided_[i], maps[i], training), maps[i + 1], training);
  return maps;
}

}  // namespace boxwright
