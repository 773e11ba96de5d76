#include <rapidcheck.h>

#include <numbers>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "data/image_file.h"
#include "support.h"

namespace boxwright {
namespace {

cv::Mat speckles(uint64_t seed, Size size) {
  cv::Mat levels(size.height, size.width, CV_8U);
  cv::RNG(seed).fill(levels, cv::RNG::UNIFORM, 0, 256);
  return levels > static_cast<double>(seed % 256);
}

Size any_size() { return {*rc::gen::inRange(1, 40), *rc::gen::inRange(1, 40)}; }

TEST(Mask, AgreesWithItsPixels) {
  EXPECT_TRUE(rc::check([](uint64_t seed, uint64_t other_seed) {
    const Size size = any_size();
    const cv::Mat pixels = speckles(seed, size);
    Mask mask = mask_of(pixels);
    RC_ASSERT(mask.area() == cv::countNonZero(pixels));
    std::vector<cv::Point> on;
    cv::findNonZero(pixels, on);
    Polygon corners;
    for (const cv::Point2d at : on) corners.insert(corners.end(), {at.x, at.y, at.x + 1, at.y + 1});
    RC_ASSERT(mask.bounds() == bounds_of(corners));
    RC_ASSERT((Outline{Outline{{}, {{mask}}}.as_polygons()}.bounds() == mask.bounds()));
    const auto lengths = decompress_lengths(compress_lengths(mask.lengths()));
    RC_ASSERT(Mask::from_lengths(size, lengths.value_or(std::vector<int64_t>())) == mask);
    RC_ASSERT(mask.placed(3, 5, {50, 50}).placed(-3, -5, size) == mask);

    RC_ASSERT(mask.area_shared_with(mask_of(speckles(other_seed, size))) ==
              cv::countNonZero(pixels & speckles(other_seed, size)));
    mask.unite(mask_of(speckles(other_seed, size)));
    RC_ASSERT(mask == mask_of(pixels | speckles(other_seed, size)));
  }));
}

TEST(Mask, FromAGridIsThatGridEnlarged) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const Size size = any_size();
    cv::Mat_<float> grid(7, 7);
    cv::RNG(seed).fill(grid, cv::RNG::UNIFORM, 0, 1);
    cv::Mat enlarged;
    cv::resize(grid, enlarged, {size.width, size.height}, 0, 0, cv::INTER_LINEAR);
    const Mask mask = Mask::from_grid(std::span(grid[0], grid.total()),
                                      {-3, 5, 1.0 * size.width, 1.0 * size.height}, {30, 30});
    const Mask surely = mask_of(enlarged > 0.501).placed(-3, 5, {30, 30});
    RC_ASSERT(mask.area_shared_with(surely) == surely.area());
    RC_ASSERT(mask.area_shared_with(mask_of(enlarged > 0.499).placed(-3, 5, {30, 30})) ==
              mask.area());
  }));
}

TEST(Outline, AnEllipseHasItsBoxAndItsArea) {
  const Outline ellipse = Outline::of_ellipse({20, 30, 160, 120}, 45);
  EXPECT_NEAR(ellipse.bounds().width, 20 * std::sqrt(50), 1e-9);
  EXPECT_NEAR(ellipse.bounds().height, 20 * std::sqrt(50), 1e-9);
  EXPECT_NEAR(ellipse.mask({200, 200}).area(), std::numbers::pi * 80 * 60, 50);
}

TEST(Outline, TurnsWithItsImage) {
  const Outline polygon = Outline::of_box({2, 3, 5, 11});
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const ImageHeader header{{30, 20}, orientation};
    const Outline patch{{}, {{polygon.mask(header.stored)}}};
    const Mask expected =
        Outline::of_box(header.turned_upright(polygon.bounds())).mask(header.upright());
    EXPECT_EQ(header.turned_upright(polygon).mask(header.upright()), expected);
    EXPECT_EQ(header.turned_upright(patch).mask(header.upright()), expected);
  }
}

}  // namespace
}  // namespace boxwright
