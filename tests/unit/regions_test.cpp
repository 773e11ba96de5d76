#include <ATen/Parallel.h>
#include <rapidcheck.h>

#include <opencv2/core.hpp>

#include "data/outline.h"
#include "engine/batches.h"
#include "models/regions/sampling.h"
#include "ops/rows.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

// From slivers to boxes that overhang a picture of this side.
at::Tensor loose_boxes(int64_t count, double side) {
  const at::Tensor corners = (at::rand({count, 2}) * 1.2 - 0.2) * side;
  return at::cat({corners, corners + at::rand({count, 2}).pow(3) * side}, 1);
}

ops::Crops crops_on(at::Device device, const ops::Crops& crops) {
  return {crops.boxes.to(device), crops.images.to(device), crops.maps.to(device)};
}

TEST(RoiAlign, MatchesItsReference) {
  at::manual_seed(0);
  const ops::Crops crops{loose_boxes(40, 64), at::randint(3, {40}, at::kLong),
                         at::randint(2, {40}, at::kLong)};
  for (const int64_t channels : {8, 24, 136, 5}) {
    for (const ops::Binning binning : {ops::Binning{}, {3, 4, false}, {14, 1, false}}) {
      for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
        expect_as_in_fp64({at::randn({3, channels, 13, 16}).to(precision),
                           at::randn({3, channels, 7, 8}).to(precision)},
                          precision == at::kFloat ? 1e-5 : 1e-2, [&](const auto& maps) {
                            return ops::roi_align(maps, 4, crops_on(maps[0].device(), crops),
                                                  binning);
                          });
      }
    }
  }
}

TEST(RoiAlign, HasTheSameGradientOnAnyNumberOfThreads) {
  at::manual_seed(0);
  const ops::Crops crops{loose_boxes(200, 64), at::randint(2, {200}, at::kLong),
                         at::zeros({200}, at::kLong)};
  const at::Tensor map = at::randn({2, 96, 16, 16});
  const auto gradient_with = [&](int threads) {
    at::set_num_threads(threads);
    return with_gradients({map},
                          [&](const auto& maps) { return ops::roi_align(maps, 4, crops, {}); })[1];
  };
  const int usual = at::get_num_threads();
  EXPECT_TRUE(gradient_with(1).equal(gradient_with(5)));
  at::set_num_threads(usual);
}

TEST(RoiAlign, GivesZerosForBoxesThatAreNotFinite) {
  const at::Tensor zeros = at::zeros({2}, at::kLong);
  const at::Tensor boxes = at::tensor({NAN, 0.F, 1.F, 1.F, 0.F, 0.F, INFINITY, 1.F}).view({2, 4});
  for_each_set_of_kernels([&](at::Device device) {
    const at::Tensor bins = ops::roi_align({at::ones({1, 8, 4, 4}, device)}, 1,
                                           crops_on(device, {boxes, zeros, zeros}), {});
    EXPECT_FALSE(bins.any().item<bool>());
  });
}

TEST(CropMasks, IsRoiAlignOnTheirBitmaps) {
  EXPECT_TRUE(rc::check([](uint32_t seed, bool is_aligned) {
    at::manual_seed(seed);
    constexpr int64_t kSide = 12;
    const at::Tensor bitmaps = (at::rand({3, 40, 48}) < at::rand({3, 1, 1})).to(at::kByte);
    std::vector<Truth> truths(3);
    for (int64_t i = 0; Truth& truth : truths) {
      const Mask mask = mask_of(cv::Mat(40, 48, CV_8U, bitmaps[i++].data_ptr()));
      truth.objects.push_back({.box = box_of(mask.size), .outline = Outline::of_mask(mask)});
    }
    const Batch batch = make_batch(at::empty({3, 40, 48, 3}, at::kByte), truths);
    const at::Tensor box =
        loose_boxes(1, 40).select(0, 0).index({at::tensor({0, 0, 2, 2})}).unsqueeze(0);
    const auto samples =
        static_cast<int64_t>(std::ceil((box[0][2] - box[0][0]).item<float>() / kSide));
    const at::Tensor image = at::randint(3, {1}, at::kLong);
    const at::Tensor expected =
        ops::roi_align({bitmaps.unsqueeze(1).to(at::kFloat)}, 1, {box, image, image * 0},
                       {kSide, std::max<int64_t>(samples, 1), is_aligned});
    RC_ASSERT(ops::crop_masks(batch.targets.masks, image, box, kSide, is_aligned)
                  .allclose(expected[0], 0, 1e-5));
  }));
}

TEST(Rows, GiveEachRealRowItsOwnValueBack) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const at::Tensor is_real = at::rand({3, 7}) < at::rand({3, 1}).square();
    const at::Tensor values = at::rand({3, 7, 2});
    for (const ops::Rows& rows :
         {ops::rows_to_run(is_real), ops::reference::rows_to_run(is_real)}) {
      RC_ASSERT(rows.padded(rows.of(values)).index({is_real}).equal(values.index({is_real})));
      RC_ASSERT(rows.images.equal(rows.of(at::arange(3).unsqueeze(1).expand({3, 7}))));
    }
  }));
}

TEST(Sampling, IsBalancedAndHasNoRepeats) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const at::Tensor matches =
        at::randint(-2, *rc::gen::inRange(-1, 9), {1, *rc::gen::inRange(1, 90)}, at::kLong);
    const Sample sample = Sampling{16, 0.25}(matches, at::tensor({int64_t{seed}}));
    const auto count = [](const at::Tensor& flags) { return flags.sum().item<int64_t>(); };
    const int64_t positives = std::min<int64_t>(count(matches >= 0), 4);
    RC_ASSERT(count(sample.matches.slice(1, 0, positives) >= 0) == positives);
    RC_ASSERT(count(sample.matches >= 0) == positives);
    RC_ASSERT(count(sample.matches == ops::kBackground) ==
              std::min(count(matches == ops::kBackground), 16 - positives));
    RC_ASSERT(sample.rows.flatten().bincount().max().item<int64_t>() == 1);
  }));
}

TEST(Sampling, FavoursNoCandidate) {
  constexpr int64_t kDraws = 4000;
  at::manual_seed(0);
  const Sample sample = Sampling{10, 0.5}(at::full({kDraws, 100}, ops::kBackground, at::kLong),
                                          at::randint(int64_t{1} << 32U, {kDraws}, at::kLong));
  // Each is drawn 400 times, with a deviation of 19.
  EXPECT_LT((sample.rows.flatten().bincount() - 400).abs().max().item<int64_t>(), 80);
}

}  // namespace
}  // namespace boxwright
