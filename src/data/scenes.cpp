#include "data/scenes.h"

#include <array>
#include <numbers>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "core/format.h"
#include "core/parallel.h"
#include "core/random.h"
#include "data/image_file.h"

namespace boxwright {
namespace {

constexpr int kSide = 256;
// A circle is drawn as a polygon with many corners.
constexpr std::array kCorners{48, 4, 3};
constexpr std::string_view kDescription =
    "train: train/images\nval: val/images\ntest: test/images\nnames: [circle, square, triangle]\n";

cv::Scalar random_colour(Random& random, double low, double high) {
  return {random.uniform(low, high), random.uniform(low, high), random.uniform(low, high)};
}

cv::Point random_point(Random& random, double margin) {
  return cv::Point2d{random.uniform(margin, kSide - margin),
                     random.uniform(margin, kSide - margin)};
}

cv::Mat draw_background(Random& random) {
  cv::Mat patches(4, 4, CV_8UC3);
  for (int i = 0; i < 16; ++i)
    patches(cv::Rect(i % 4, i / 4, 1, 1)) = random_colour(random, 10, 110);
  cv::Mat pixels;
  cv::resize(patches, pixels, {kSide, kSide}, 0, 0, cv::INTER_CUBIC);
  for (int i = 0; i < 6; ++i) {
    const std::array ends{random_point(random, 0), random_point(random, 0)};
    cv::line(pixels, ends[0], ends[1], random_colour(random, 0, 200), 1, cv::LINE_AA);
  }
  return pixels;
}

// Returns the labels' text.
std::string draw_shapes(Random& random, cv::Mat& pixels, bool as_outlines) {
  constexpr int kAttempts = 7;
  std::vector<Box> taken;
  std::string labels;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const size_t label = random.below(kCorners.size());
    const double radius = random.uniform(18, 52);
    const cv::Point2d centre = random_point(random, radius + 1);
    const double turn = random.uniform();
    std::vector<cv::Point> outline;
    Box box{centre.x, centre.y, 0, 0};
    for (int corner = 0; corner < kCorners[label]; ++corner) {
      const double angle = 2 * std::numbers::pi * (turn + 1.0 * corner / kCorners[label]);
      const cv::Point point = centre + radius * cv::Point2d(std::cos(angle), std::sin(angle));
      outline.push_back(point);
      box = enclosing(box, {1.0 * point.x, 1.0 * point.y, 1, 1});
    }
    const auto is_apart = [&](const Box& other) { return intersection(box, other).empty(); };
    if (!std::ranges::all_of(taken, is_apart)) continue;
    taken.push_back(box);
    cv::fillConvexPoly(pixels, outline, random_colour(random, 110, 255), cv::LINE_AA);
    if (as_outlines) {
      labels += std::to_string(label);
      for (const cv::Point& at : outline)
        labels += formatted(" {:.6f} {:.6f}", (at.x + 0.5) / kSide, (at.y + 0.5) / kSide);
      labels += '\n';
      continue;
    }
    const Box share = box.scaled(1.0 / kSide, 1.0 / kSide);
    labels += formatted("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", label, share.x + share.width / 2,
                        share.y + share.height / 2, share.width, share.height);
  }
  return labels;
}

void write_split(const fs::path& folder, int count, const Random& stream, bool as_outlines) {
  create_folder(folder / "images");
  create_folder(folder / "labels");
  parallel_for_each(count, [&](size_t i) {
    Random random = stream.fork(i);
    cv::Mat pixels = draw_background(random);
    write_file(folder / formatted("labels/{:05}.txt", i), draw_shapes(random, pixels, as_outlines));
    write_image(folder / formatted("images/{:05}.jpg", i), pixels);
  });
}

}  // namespace

void generate_scenes(const fs::path& folder, int training_images, uint64_t seed, bool as_outlines) {
  const Random random(seed);
  write_split(folder / "train", training_images, random.fork("train"), as_outlines);
  for (const char* split : {"val", "test"}) {
    write_split(folder / split, std::max(training_images / 4, 1), random.fork(split), as_outlines);
  }
  write_file(folder / "data.yaml", kDescription);
}

}  // namespace boxwright
