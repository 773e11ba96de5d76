#include "data/augment.h"

#include <rapidcheck.h>

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <set>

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

TEST(Augmenter, SaysHowMuchOfAMixedPictureIsItsFirstImage) {
  const TemporaryFolder folder;
  Images images;
  for (const int level : {0, 255}) {
    images.push_back({folder / std::format("{}.png", level), 0, {40, 40}});
    write_image(images.back().file, cv::Mat(40, 40, CV_8UC3, cv::Scalar::all(level)));
  }
  Augmenter augmenter(images, {{32, 32}, Canvas::Fit::stretch},
                      {.task = Task::classification,
                       .mixup = 0.5,
                       .cutmix = 1,
                       .zoom = 1,
                       .shift = 0,
                       .brightness = 0},
                      /*seed=*/0, /*cache_bytes=*/0);
  EXPECT_TRUE(rc::check([&](uint32_t position) {
    cv::Mat pixels(32, 32, CV_8UC3);
    const Picture picture = augmenter.draw(position, /*progress=*/0, pixels);
    RC_ASSERT(picture.sources.size() == 2U);
    const double white = std::lerp(picture.sources[1], picture.sources[0], picture.first_share);
    RC_ASSERT(std::abs(cv::mean(pixels)[0] / 255 - white) < 0.005);
  }));
}

TEST(Augmenter, KeepsBoxesOnTheirObjects) {
  const TemporaryFolder folder;
  const Images images = write_images(folder);
  EXPECT_TRUE(rc::check([&](uint32_t position) {
    AugmentOptions options{.framing = static_cast<AugmentOptions::Framing>(position % 4),
                           .multi_scale = 0.3,
                           .vertical_flip = 0.5,
                           .quarter_turn = 0.5,
                           .brightness = 0};
    options.steps = {
        "pad width=50 height=30",
        "crop low=0.5 | square_crop low=0.7 high=1.3 | scale_and_pad low=0.5 high=1.5"};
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

TEST(Augmenter, KeepsPolygonsAndRunsOnTheirObjects) {
  const TemporaryFolder folder;
  Images images = write_images(folder);
  for (Image& image : images) {
    Object& object = image.objects[0];
    const auto [x, y, width, height] = object.box;
    const Outline notched{{{x, y, x + width, y, x + width, y + height, x + width / 2,
                            y + height / 4, x, y + height / 2}}};
    const Mask mask = notched.mask(image.size);
    object.outline =
        image.size.is_portrait() ? std::make_shared<Outline>(notched) : Outline::of_mask(mask);
    cv::Mat pixels;
    cv::cvtColor(pixels_of(mask) * 255, pixels, cv::COLOR_GRAY2RGB);
    write_image(image.file, pixels);
  }
  EXPECT_TRUE(rc::check([&](uint32_t position) {
    const AugmentOptions options{.vertical_flip = 0.5, .quarter_turn = 0.5, .brightness = 0};
    Augmenter augmenter(images, {{256, 192}}, options, /*seed=*/0, size_t{1} << 20U);
    cv::Mat pixels(192, 256, CV_8UC3);
    Mask labelled{size_of(pixels)};
    for (const Object& object : augmenter.draw(position, 0, pixels).objects)
      labelled.unite(object.outline->mask(size_of(pixels)));
    cv::Mat red;
    cv::extractChannel(pixels, red, 0);
    cv::Mat wrong = (red > 127) != (pixels_of(labelled) > 0);
    // An edge may be off by a pixel of the image, which is up to three of the picture.
    cv::erode(wrong, wrong, cv::Mat::ones(4, 4, CV_8U), {-1, -1}, 1, cv::BORDER_CONSTANT, 0);
    RC_ASSERT(cv::countNonZero(wrong) == 0);
  }));
}

TEST(View, CropsWithinItsLimitsAndDropsWhatItCuts) {
  const AugmentSteps steps =
      parse_steps({"crop low=0.3 high=0.6 min_aspect=1 max_aspect=2 covered=0.9 overlap=0.5"});
  const std::array boxes{Box{100, 100, 60, 60}, Box{0, 0, 40, 40}, Box{330, 200, 70, 100}};
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    Random random(seed);
    const View view(steps, {400, 300}, boxes, random);
    const Box& crop = view.frame;
    RC_ASSERT(std::abs(crop.area() / (400 * 300) - 0.45) <= 0.1501);
    RC_ASSERT(std::abs(crop.width / crop.height - 1.5) <= 0.5001);
    double most = 0;
    for (size_t i = 0; i < boxes.size(); ++i) {
      const Box part = intersection(boxes[i], crop);
      const double share = part.empty() ? 0 : part.area() / boxes[i].area();
      RC_ASSERT(view.is_kept[i] == (share >= 0.5));
      most = std::max(most, share);
    }
    RC_ASSERT(most > 0.899);
  }));
}

TEST(View, ChangesColoursInOrder) {
  Random random(0);
  const View view(parse_steps({"brightness low=0.2 high=0.2", "contrast low=2 high=2"}), {2, 1}, {},
                  random);
  cv::Mat pixels(1, 2, CV_8UC3, cv::Scalar::all(40));
  pixels.col(1) = cv::Scalar::all(60);
  view.recolour(pixels);
  EXPECT_EQ(pixels.at<cv::Vec3b>(0, 0)[0], 81);
  EXPECT_EQ(pixels.at<cv::Vec3b>(0, 1)[2], 121);
}

TEST(Augmenter, GroupsBatchesByShapeAndLeavesOutNoPicture) {
  Images images(64);
  for (size_t i = 0; i < images.size(); ++i)
    images[i].size = i % 4 == 0 ? Size{480, 640} : Size{1920, 1080};
  const Canvas canvas{{1344, 800}, Canvas::Fit::letterbox, Size{1333, 800}};
  EXPECT_EQ(canvas.placed_size({480, 640}), (Size{800, 1067}));
  EXPECT_EQ(canvas.placed_size({1920, 1080}), (Size{1333, 750}));
  const Augmenter augmenter(images, canvas, {}, /*seed=*/0, /*cache_bytes=*/0);
  std::set<size_t> positions;
  int portraits = 0;
  for (size_t batch = 0; batch < 32; ++batch) {
    const Lineup lineup = augmenter.lineup(batch, /*count=*/4, batch);
    positions.insert(lineup.positions.begin(), lineup.positions.end());
    portraits += lineup.size.is_portrait() ? 1 : 0;
    EXPECT_EQ(lineup.size, (lineup.size.is_portrait() ? Size{800, 1088} : Size{1344, 768}));
  }
  EXPECT_EQ(portraits, 8);
  EXPECT_EQ(positions.size(), 128);
  EXPECT_EQ(*positions.rbegin(), 127);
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
