#include <rapidcheck.h>

#include "models/losses.h"
#include "ops/focal.h"
#include "ops/fusion.h"
#include "ops/match.h"
#include "ops/nms.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

// On a coarse grid, so that there are ties.
at::Tensor random_boxes(at::IntArrayRef shape) {
  std::vector<int64_t> sizes = shape.vec();
  sizes.push_back(2);
  const at::Tensor corners = at::randint(12, sizes) * 4;
  return at::cat({corners, corners + at::randint(1, 8, sizes) * 4}, -1).to(at::kFloat);
}

TEST(FocalLoss, MatchesItsReference) {
  at::manual_seed(0);
  for (const int64_t classes : {1, 3, 16, 90}) {
    for (const ops::Focus focus :
         {ops::Focus{}, ops::Focus{0.5, 1, 1.5, 0.1}, ops::Focus{1, 1, 0}}) {
      for (const double spread : {0.5, 40.0}) {
        const at::Tensor labels = at::randint(-2, classes, {2, 50}, at::kLong);
        expect_as_in_fp64({at::randn({2, 50, classes}) * spread - 4}, 1e-5,
                          [&](const auto& inputs) {
                            return ops::focal_loss(inputs[0], labels.to(inputs[0].device()), focus);
                          });
      }
    }
  }
}

TEST(FocalLoss, PassesOnANan) {
  for_each_set_of_kernels([](at::Device device) {
    const at::Tensor labels = at::zeros({1, 1}, at::kLong).to(device);
    EXPECT_TRUE(ops::focal_loss(at::full({1, 1, 3}, NAN, device), labels, {}).isnan().item<bool>());
  });
}

TEST(Fuse, MatchesItsReference) {
  at::manual_seed(0);
  for (const int64_t count : {2, 3}) {
    for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
      std::vector<at::Tensor> inputs{at::rand({count})};
      while (std::ssize(inputs) <= count) inputs.push_back(at::randn({2, 24, 5, 7}).to(precision));
      expect_as_in_fp64(inputs, precision == at::kFloat ? 1e-5 : 2e-2, [](const auto& given) {
        return ops::fuse(given[0], at::TensorList(given).slice(1), Activation::silu);
      });
    }
  }
}

TEST(MatchAnchors, MatchesItsReference) {
  EXPECT_TRUE(rc::check([](uint32_t seed, bool has_own_anchors) {
    at::manual_seed(seed);
    const at::Tensor counts = at::randint(7, {3}, at::kLong);
    const at::Tensor is_real = (at::arange(6) < counts.unsqueeze(1)).unsqueeze(2);
    const ops::LabelledBoxes truth{random_boxes({3, 6}) * is_real, at::zeros({3, 6}, at::kLong),
                                   counts};
    const at::Tensor anchors = has_own_anchors ? random_boxes({3, 150}) : random_boxes({150});
    const at::Tensor ignored = random_boxes({3, 2});
    const ops::Thresholds rule{*rc::gen::element(0.0, 0.5, 0.7), *rc::gen::element(0.0, 0.3, 0.5),
                               static_cast<ops::Thresholds::Rescue>(seed % 3)};
    const at::Tensor expected = ops::reference::match_anchors(anchors, truth, ignored, rule);
    for_each_set_of_kernels([&](at::Device device) {
      const ops::LabelledBoxes there{truth.boxes.to(device), truth.labels.to(device),
                                     counts.to(device)};
      RC_ASSERT(ops::match_anchors(anchors.to(device), there, ignored.to(device), rule)
                    .cpu()
                    .equal(expected));
    });
  }));
}

TEST(SoftNms, LowersAScoreByItsOverlap) {
  const at::Tensor boxes = at::tensor({0.F, 0.F, 10.F, 10.F, 0.F, 0.F, 10.F, 5.F}).view({1, 2, 4});
  const ops::Kept kept =
      ops::nms(boxes, at::tensor({0.9F, 0.8F}).view({1, 2, 1}), {1, 0.01, 2, 0.5});
  EXPECT_NEAR(kept.scores[0][1].item<double>(), 0.8 * std::exp(-0.25 / 0.5), 1e-6);
}

TEST(SoftNms, MatchesItsReference) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const int64_t count = *rc::gen::element(1, 30, 900);
    const at::Tensor boxes = random_boxes({2, count});
    const at::Tensor scores = at::rand({2, count, 3});
    const ops::Suppression rule{1, 0.1, 20, 0.5};
    RC_ASSERT(ops::nms(boxes, scores, rule)
                  .scores.allclose(ops::reference::nms(boxes, scores, rule).scores));
  }));
}

TEST(Nms, MatchesItsReferenceWithABoxForEachClass) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    expect_nms_as_its_reference(random_boxes({2, 40, 3}), at::rand({2, 40, 3}), {0.3, 0.1, 50});
  }));
}

TEST(BoxCoder, DecodesWhatItEncodes) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const at::Tensor boxes = random_boxes({20});
    const at::Tensor anchors = random_boxes({20});
    const BoxCoder coder{10, 5};
    RC_ASSERT(coder.decode(coder.encode(boxes, anchors), anchors).allclose(boxes, 0, 1e-4));
  }));
}

TEST(Anchors, FollowTheObjectDetectionApisRules) {
  const Maps maps{at::empty({1, 8, 2, 3}), at::empty({1, 8, 1, 2})};
  const auto expect_box = [&](const AnchorOptions& options, int64_t row,
                              const std::vector<float>& box) {
    const at::Tensor actual = Anchors(options, 4, 2).boxes({48, 32}, maps)[row];
    EXPECT_TRUE(actual.allclose(at::tensor(box), 0, 1e-4)) << actual;
  };
  // 48 divides by a stride of 16 but not of 32, where the centres start from 0.
  const AnchorOptions multiscale{.ratios = {1, 4}, .per_octave = 1};
  expect_box(multiscale, 1, {8 - 64, 8 - 16, 8 + 64, 8 + 16});
  expect_box(multiscale, 12, {-64, 16 - 64, 64, 16 + 64});
  const AnchorOptions ssd{
      .kind = AnchorOptions::Kind::ssd, .ratios = {1}, .first_share = 0.25, .last_share = 1};
  expect_box(ssd, 0, {4, 4, 12, 12});
  expect_box(ssd, 1, {0, 0, 16, 16});
  expect_box({.kind = AnchorOptions::Kind::grid, .ratios = {1}, .sizes = {10, 20}}, 3,
             {6, -10, 26, 10});
}

}  // namespace
}  // namespace boxwright
