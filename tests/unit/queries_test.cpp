#include <rapidcheck.h>

#include <numeric>

#include "engine/batches.h"
#include "models/queries/denoising.h"
#include "models/queries/frames.h"
#include "ops/deformable.h"
#include "ops/linear.h"
#include "ops/pairing.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

TEST(DeformableAttention, MatchesItsReference) {
  at::manual_seed(0);
  for (const int64_t channels : {8, 16, 24, 5}) {
    // Some of the places lie off the maps.
    expect_as_in_fp64({at::randn({2, 6 * 7 + 3 * 4, 3 * channels}),
                       at::rand({2, 9, 3, 5, 2}) * 1.6 - 0.3, at::rand({2, 9, 3, 5})},
                      1e-5, [](const auto& inputs) {
                        return ops::deformable_attention(inputs[0], {6, 7, 2, 3, 4, 3},
                                                         {inputs[1], inputs[2]});
                      });
  }
}

TEST(Linear, MatchesItsReference) {
  at::manual_seed(0);
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
    for (const auto& [inputs, outputs] : {std::pair(24, 40), {16, 5}, {4, 8}}) {
      for (const ops::Activation activation : {ops::Activation::none, ops::Activation::relu}) {
        expect_as_in_fp64({at::randn({3, 37, inputs}).to(precision), at::randn({outputs, inputs}),
                           at::randn({outputs})},
                          precision == at::kFloat ? 1e-4 : 0.1, [&](const auto& given) {
                            return ops::linear(given[0], given[1], given[2], activation);
                          });
      }
    }
  }
}

TEST(CheapestPairs, CostWhatTheBestOfAllPairingsDoes) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const auto columns = *rc::gen::inRange<int64_t>(1, 8);
    const auto count = *rc::gen::inRange<int64_t>(0, 8);
    const int64_t rows = std::min(count, columns);
    const at::Tensor costs = at::randint(-5, 6, {1, 8, columns}, at::kDouble);  // With ties.
    const auto cost_of = [&](const int64_t* chosen) {
      double sum = 0;
      for (int64_t row = 0; row < rows; ++row)
        sum += costs.const_data_ptr<double>()[row * columns + chosen[row]];
      return sum;
    };
    std::vector<int64_t> order(columns);
    std::iota(order.begin(), order.end(), 0);
    double least = cost_of(order.data());
    while (std::ranges::next_permutation(order).found)
      least = std::min(least, cost_of(order.data()));

    const at::Tensor pairs = ops::cheapest_pairs(costs, at::tensor({count}))[0];
    RC_ASSERT((pairs >= 0).equal(at::arange(8) < rows));
    RC_ASSERT((pairs.slice(0, 0, rows).bincount() <= 1).all().item<bool>());
    RC_ASSERT(cost_of(pairs.const_data_ptr<int64_t>()) == least);
  }));
}

TEST(CheapestPairs, EndOnCostsThatAreNotFinite) {
  const at::Tensor pairs = ops::cheapest_pairs(at::full({1, 2, 2}, NAN), at::tensor({int64_t{2}}));
  EXPECT_EQ(pairs.sum().item<int64_t>(), 1);
}

TEST(Denoising, ShakesOneOfEachPairALittleAndTheOtherMore) {
  const Object object{{40, 40, 16, 8}, 0, 1};
  const std::array truths{Truth{{object, object, object}}, Truth{}};
  const Batch batch = make_batch(at::empty({2, 96, 96, 3}, at::kByte), truths);
  const at::Tensor boxes = batch.targets.objects.boxes / 96;
  const Denoising extras({.pairs = 200, .box_noise = 0.4}, batch, boxes, at::eye(1000),
                         /*ordinary_queries=*/5);
  EXPECT_EQ((extras.objects[0] >= 0).sum().item<int64_t>(), 198);
  EXPECT_TRUE((extras.objects[1] == -1).all().item<bool>());
  EXPECT_TRUE((extras.extras_see[0][0][0].nonzero().flatten())
                  .equal(at::tensor({0L, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 205L, 206L, 207L})));

  const at::Tensor moves = (boxes_of(extras.queries.levels[0].sigmoid()) - boxes[0][0]) * 96 /
                           at::tensor({3.2, 1.6, 3.2, 1.6});
  const at::Tensor firsts = moves.slice(0, 0, 200);
  const at::Tensor seconds = moves.slice(0, 200);
  EXPECT_NEAR(firsts.abs().max().item<double>(), 1, 0.01);
  EXPECT_NEAR(seconds.abs().min().item<double>(), 1, 0.01);
  EXPECT_NEAR(seconds.mean().item<double>(), 0, 0.2);
  EXPECT_NEAR(extras.queries.tokens[0].select(1, 1).mean().item<double>(), 0.75, 0.07);
}

}  // namespace
}  // namespace boxwright
