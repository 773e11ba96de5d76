#include "compress/clustering.h"
#include "compress/pruning.h"
#include "compress/rounding.h"

#include <rapidcheck.h>

#include "tensor_support.h"

namespace boxwright::compress {
namespace {

std::vector<PinnedLayer> random_layers(int64_t magnitudes) {
  Parameters parameters;
  for (const int64_t side : {*rc::gen::inRange(4, 12), *rc::gen::inRange(20, 40)})
    parameters.push_back({"", (at::randn({side, side, 3, 3}) * side).set_requires_grad(true)});
  return pinnable_layers(parameters, parameters, magnitudes);
}

TEST(Pruning, ZeroesThatShareAndKeepsEachLayersLargest) {
  at::manual_seed(0);
  EXPECT_TRUE(rc::check([] {
    const double sparsity = *rc::gen::inRange(1, 99) / 100.0;
    const std::vector<PinnedLayer> layers = random_layers(0);
    prune(layers, sparsity);
    std::vector<at::Tensor> all;
    for (const PinnedLayer& layer : layers) {
      const at::Tensor sizes = layer.weights.abs();
      layer.hold();
      const at::Tensor is_zero = layer.weights == 0;
      RC_ASSERT(
          ((sizes * is_zero).max() <= sizes.masked_fill(is_zero, INFINITY)).all().item<bool>());
      all.push_back(is_zero);
    }
    const auto share = at::cat(all).to(at::kDouble).mean().item<double>();
    RC_ASSERT(share >= sparsity - 1e-9 && share < sparsity + 1e-3);
  }));
}

TEST(Clustering, ComesCloseToTheBestQuantiserOfANormal) {
  at::manual_seed(0);
  const Parameters parameters{{"", at::randn({300, 300}).set_requires_grad(true)}};
  const PinnedLayer layer = pinnable_layers(parameters, parameters, magnitudes_for(16, false))[0];
  const at::Tensor before = layer.weights.clone();
  EXPECT_FALSE(is_clustered(before));
  choose_magnitudes(layer);
  cluster(layer, 0.5);
  EXPECT_EQ(layer.is_free().sum().item<int64_t>(), before.numel() / 2);
  cluster(layer, 1);
  layer.hold();
  EXPECT_TRUE(is_clustered(layer.weights));
  // Max, "Quantizing for Minimum Distortion", gives 0.009497 for 16 levels.
  EXPECT_NEAR((layer.weights - before).square().mean().item<double>(), 0.0095, 0.0005);
}

TEST(Rounding, IsLibTorchsFakeQuantisationWithPlainGradients) {
  at::manual_seed(0);
  const std::vector inputs{at::randn({2, 16, 9, 9}), at::randn({8, 16, 3, 3})};
  const auto results_of = [&](ops::ChainScope::Runner runner, const at::Tensor& weights) {
    const ops::ChainScope scope(runner);
    return with_gradients({inputs[0], weights}, [](const std::vector<at::Tensor>& given) {
      return ops::conv_chain(given[0], std::array{ConvLayer{given[1]}}, /*training=*/true);
    });
  };
  const std::vector<at::Tensor> rounded = results_of(run_rounded, inputs[1]);
  const std::vector<at::Tensor> plain = results_of(
      nullptr, at::fake_quantize_per_channel_affine(inputs[1], inputs[1].abs().amax({1, 2, 3}) / 64,
                                                    at::zeros({8}, at::kInt), 0, -64, 64));
  const double step = (plain[0].max() - plain[0].min()).item<double>() / kMapLevels;
  const at::Tensor expected = at::fake_quantize_per_tensor_affine(plain[0], step, 0, -255, 255);
  EXPECT_LT(relative_error(rounded[0], expected), 1e-3);
  EXPECT_GT(relative_error(rounded[0], plain[0]), 3e-3);
  for (const size_t i : {1, 2}) EXPECT_LT(relative_error(rounded[i], plain[i]), 1e-5);
}

}  // namespace
}  // namespace boxwright::compress
