#include <rapidcheck.h>

#include "ops/assign.h"
#include "ops/nms.h"
#include "tensor_support.h"

namespace boxwright {
namespace {

at::Tensor random_corners(int64_t images, int64_t count) {
  const at::Tensor corners = at::rand({images, count, 2}) * 48;
  return at::cat({corners, corners + at::rand({images, count, 2}) * 30 + 1}, 2);
}

at::Tensor box(float x1, float y1, float x2, float y2) { return at::tensor({x1, y1, x2, y2}); }

TEST(Boxes, OverlapsAreThoseWorkedByHand) {
  EXPECT_NEAR(ops::iou(box(0, 0, 2, 2), box(1, 1, 3, 3)).item<double>(), 1.0 / 7, 1e-6);
  EXPECT_NEAR(ops::generalized_iou(box(0, 0, 2, 2), box(1, 1, 3, 3)).item<double>(),
              1.0 / 7 - 2.0 / 9, 1e-6);
  EXPECT_NEAR(ops::generalized_iou(box(0, 0, 1, 1), box(2, 0, 3, 1)).item<double>(), -1.0 / 3,
              1e-6);
  EXPECT_EQ(ops::iou(box(0, 0, 0, 0), box(0, 0, 0, 0)).item<double>(), 0);
}

TEST(Nms, SuppressesOnlyWithinAClass) {
  const at::Tensor boxes =
      at::stack({box(0, 0, 10, 10), box(1, 0, 11, 10), box(20, 0, 30, 10)}).unsqueeze(0);
  const at::Tensor scores = at::tensor({0.9F, 0.0F, 0.8F, 0.7F, 0.6F, 0.01F}).view({1, 3, 2});
  const ops::Kept kept = ops::nms(boxes, scores, {0.5, 0.05, 4});
  EXPECT_TRUE(kept.scores[0].equal(at::tensor({0.9F, 0.7F, 0.6F, 0.0F})));
  EXPECT_TRUE(kept.objects.labels[0].equal(at::tensor({0L, 1L, 0L, 0L})));
  EXPECT_EQ(kept.objects.counts.item<int64_t>(), 3);
}

TEST(Nms, MatchesItsReference) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const auto count = *rc::gen::inRange<int64_t>(1, 300);
    const ops::Suppression rule{*rc::gen::element(0.0, 0.3, 0.7), 0.25,
                                *rc::gen::inRange<int64_t>(1, 60), 0, *rc::gen::element(0, 0, 9)};
    const at::Tensor scores = at::randint(16, {2, count, 3}) / 16.0;  // With ties.
    expect_nms_as_its_reference(random_corners(2, count), scores, rule);
  }));
}

at::Tensor grid_points() {
  const at::Tensor centres = at::arange(10, at::kFloat) * 8 + 4;
  return at::cartesian_prod({centres, centres});
}

TEST(Assign, MatchesItsReference) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    at::manual_seed(seed);
    const auto rows = *rc::gen::inRange<int64_t>(1, 12);
    const at::Tensor points = grid_points();
    const at::Tensor boxes =
        at::cat({points - at::rand({3, 100, 2}) * 20, points + at::rand({3, 100, 2}) * 20}, 2);
    const at::Tensor scores = at::rand({3, 100, 4});
    const ops::LabelledBoxes truth{random_corners(3, rows), at::randint(4, {3, rows}, at::kLong),
                                   at::randint(rows + 1, {3}, at::kLong)};
    const ops::Alignment rule{5, 0.5, 6, 9};
    const ops::Assignment actual = ops::assign_aligned(boxes, scores, points, truth, rule);
    const ops::Assignment expected =
        ops::reference::assign_aligned(boxes, scores, points, truth, rule);
    RC_ASSERT(actual.object.equal(expected.object));
    RC_ASSERT(actual.quality.allclose(expected.quality, 1e-4, 1e-6));
  }));
}

TEST(Assign, FindsAPointForAnObjectThatLiesBetweenThem) {
  const at::Tensor points = grid_points();
  const ops::LabelledBoxes truth{box(14, 14, 17, 17).view({1, 1, 4}), at::zeros({1, 1}, at::kLong),
                                 at::ones({1}, at::kLong)};
  const ops::Assignment result =
      ops::assign_aligned(at::cat({points - 10, points + 10}, 1).unsqueeze(0),
                          at::full({1, 100, 1}, 0.1), points, truth, {5, 0.5, 6, 9});
  EXPECT_GT((result.object == 0).sum().item<int64_t>(), 0);
}

}  // namespace
}  // namespace boxwright
