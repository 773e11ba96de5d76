#include "data/augment.h"

#include <rapidcheck.h>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "data/image_file.h"
#include "data/image_header.h"
#include "engine/batches.h"
#include "support.h"

namespace boxwright {
namespace {

// Black images, each with one white object.
Images write_images(const TemporaryFolder& folder) {
  Images images;
  for (const Size size : {Size{200, 120}, Size{90, 160}, Size{400, 400}}) {
    const cv::Rect object(size.width / 5, size.height / 3, size.width / 3, size.height / 2);
    cv::Mat pixels(size.height, size.width, CV_8UC3, cv::Scalar::all(0));
    pixels(object) = cv::Scalar::all(255);
    const Box box{1.0 * object.x, 1.0 * object.y, 1.0 * object.width, 1.0 * object.height};
    images.push_back({folder / std::format("{}.png", images.size()), 0, size, {{box, box.area()}}});
    write_image(images.back().file, pixels);
  }
  return images;
}

TEST(Augmenter, KeepsBoxesOnTheirObjects) {
  const TemporaryFolder folder;
  const Images images = write_images(folder);
  EXPECT_TRUE(rc::check([&](uint32_t position) {
    const AugmentOptions options{.framing = static_cast<AugmentOptions::Framing>(position % 3),
                                 .multi_scale = 0.3,
                                 .vertical_flip = 0.5,
                                 .quarter_turn = 0.5,
                                 .brightness = 0};
    Augmenter augmenter(images, {{128, 96}}, options, /*seed=*/0, size_t{1} << 20U);
    const Size size = augmenter.lineup(position, 1, position).size;
    cv::Mat pixels(size.height, size.width, CV_8UC3);
    const std::vector<Object> objects = augmenter.draw(position, 0, pixels).objects;
    for (int y = 0; y < pixels.rows; ++y) {
      for (int x = 0; x < pixels.cols; ++x) {
        const auto lies_within = [&](double margin) {
          return std::ranges::any_of(objects, [&](const Object& object) {
            return std::abs(x + 0.5 - object.box.x - object.box.width / 2) <
                       object.box.width / 2 + margin &&
                   std::abs(y + 0.5 - object.box.y - object.box.height / 2) <
                       object.box.height / 2 + margin;
          });
        };
        const bool is_white = pixels.at<cv::Vec3b>(y, x)[0] > 200;
        RC_ASSERT((is_white ? lies_within(0.5) : !lies_within(-2)));
      }
    }
  }));
}

TEST(TrainingBatches, DependOnNeitherThreadsNorTheCache) {
  const TemporaryFolder folder;
  const Images images = write_images(folder);
  const Plan plan{{{64, 64}}, /*batch=*/4, /*parts=*/2, /*steps=*/6};
  TrainingBatches one(images, RunOptions({{"data.cache_mb", "0", ""}}, Task::detection), plan,
                      /*first_step=*/0, 1);
  TrainingBatches other(images, RunOptions({}, Task::detection), plan, /*first_step=*/0, 3);
  for (int step = 0; step < plan.steps; ++step) {
    const Batch first = one.next().parts[0];
    const Batch second = other.next().parts[0];
    EXPECT_TRUE(first.images.equal(second.images));
    EXPECT_TRUE(first.targets.objects.boxes.equal(second.targets.objects.boxes));
  }
}

TEST(Canvas, MapsAWholeImageBackOntoItself) {
  EXPECT_TRUE(rc::check([] {
    const Size image{*rc::gen::inRange(1, 5000), *rc::gen::inRange(1, 5000)};
    const Canvas canvas{{320, 256}};
    const Size placed = canvas.placed_size(image);
    RC_ASSERT(placed.width <= 320 && placed.height <= 256 &&
              (placed.width == 320 || placed.height == 256));
    const Box back = canvas.to_image(box_of(placed), image);
    RC_ASSERT(std::abs(back.width - image.width) + std::abs(back.height - image.height) < 1e-6);
  }));
}

TEST(ImageHeader, SurvivesAnyBytes) {
  EXPECT_TRUE(rc::check([](const std::string& rest) {
    using namespace std::string_literals;
    for (const std::string& start :
         {"\xFF\xD8\xFF\xE1"s, "\xFF\xD8\xFF\xC0"s, "\x89PNG"s, "RIFF\1\0\0\0WEBPVP8X"s}) {
      const auto header = parse_image_header(start + rest);
      RC_ASSERT(!header || (header->stored.width > 0 && header->stored.height > 0));
    }
  }));
}

}  // namespace
}  // namespace boxwright
