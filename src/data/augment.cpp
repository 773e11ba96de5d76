#include "data/augment.h"

#include <cmath>
#include <numbers>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include "data/placement.h"

namespace boxwright {
namespace {

// Brightness, saturation and hue are all linear in RGB, so one matrix does them in one pass.
void change_colours(const AugmentOptions& options, Random& random, cv::Mat& pixels) {
  const double brightness = 1 + random.uniform(-options.brightness, options.brightness);
  const double saturation = 1 + random.uniform(-options.saturation, options.saturation);
  const double angle = random.uniform(-options.hue, options.hue) * std::numbers::pi / 180;
  const cv::Matx33d to_grey = cv::Matx33d::all(1.0 / 3);
  const cv::Matx33d quarter_turn =
      cv::Matx33d(0, -1, 1, 1, 0, -1, -1, 1, 0) * std::numbers::inv_sqrt3;
  const cv::Matx33d turned =
      (cv::Matx33d::eye() - to_grey) * std::cos(angle) + quarter_turn * std::sin(angle);
  cv::transform(pixels, pixels, cv::Matx33f((to_grey + turned * saturation) * brightness));
}

// Where an image starts along one side of a region: anywhere that covers the most of it, give or
// take the shift.
double random_start(int region_start, int region_length, double length, double shift,
                    Random& random) {
  const double slack = region_length - length;
  const double margin = shift * region_length;
  return region_start +
         random.uniform(std::min(slack, 0.0) - margin, std::max(slack, 0.0) + margin);
}

void add_visible_objects(const Image& image, const Placement& placement, const cv::Rect2d& region,
                         std::vector<Object>& objects) {
  constexpr double kLeastVisibleShare = 0.2;
  for (Object object : image.objects) {
    const Box box = placement.placed(object.box, image.size);
    object.box = intersection(box, {region.x, region.y, region.width, region.height});
    if (object.box.empty()) continue;
    // A sliver is neither a fair example nor background, so it is ignored as a crowd is.
    object.crowd = object.crowd || object.box.area() < kLeastVisibleShare * box.area();
    objects.push_back(object);
  }
}

}  // namespace

void AugmentOptions::describe(Schema& schema) {
  if (task == Task::detection) {
    schema.field("mosaic", mosaic, "Chance that a picture is made of four images").between(0, 1);
    schema.field("mosaic_until", mosaic_until, "Share of the run after which mosaics stop")
        .between(0, 1);
  }
  schema.field("zoom", zoom, "Images grow or shrink by up to this factor").between(1, 8);
  schema.field("shift", shift, "Images move by up to this share of the picture").between(0, 0.5);
  schema.field("flip", flip, "Chance of a mirror image; use 0 if left and right differ")
      .between(0, 1);
  schema.field("brightness", brightness, "Most change in brightness, as a share").between(0, 1);
  schema.field("saturation", saturation, "Most change in saturation, as a share").between(0, 1);
  schema.field("hue", hue, "Most change in hue, in degrees").between(0, 180);
}

Augmenter::Augmenter(std::span<const Image> images, const Canvas& canvas,
                     const AugmentOptions& options, uint64_t seed, size_t cache_bytes)
    : images_(images),
      canvas_(canvas),
      options_(options),
      random_(seed),
      cache_(
          images,
          [canvas, zoom = options.zoom](Size image) {
            const Size placed = canvas.placed_size(image);
            return Size{static_cast<int>(placed.width * zoom),
                        static_cast<int>(placed.height * zoom)};
          },
          cache_bytes) {}

size_t Augmenter::image_at(size_t position) const {
  const Random order = random_.fork("order").fork(position / images_.size());
  return order.shuffled(position % images_.size(), images_.size());
}

size_t Augmenter::partner_of(size_t position, Random& random) const {
  return image_at(std::max(position, kRecentImages) - 1 - random.below(kRecentImages));
}

Picture Augmenter::draw(size_t position, double progress, cv::Mat& pixels) {
  Random random = random_.fork("augment").fork(position);
  size_t index = image_at(position);
  const auto [width, height] = canvas_.size;
  Picture picture;
  if (options_.task == Task::detection && progress < options_.mosaic_until &&
      random.chance(options_.mosaic)) {
    const auto x = static_cast<int>(width * random.uniform(0.3, 0.7));
    const auto y = static_cast<int>(height * random.uniform(0.3, 0.7));
    for (const cv::Rect& region :
         {cv::Rect(0, 0, x, y), cv::Rect(x, 0, width - x, y), cv::Rect(0, y, x, height - y),
          cv::Rect(x, y, width - x, height - y)}) {
      draw_part(index, region, random, pixels, picture);
      index = partner_of(position, random);
    }
  } else {
    draw_part(index, {0, 0, width, height}, random, pixels, picture);
  }
  change_colours(options_, random, pixels);
  return picture;
}

void Augmenter::draw_part(size_t index, const cv::Rect& region, Random& random, cv::Mat& pixels,
                          Picture& picture) {
  const Image& image = images_[index];
  const double zoom = std::pow(options_.zoom, random.uniform(-1, 1));
  Box place = box_of(canvas_.placed_size(image.size)).scaled(zoom, zoom);
  place.x = random_start(region.x, region.width, place.width, options_.shift, random);
  place.y = random_start(region.y, region.height, place.height, options_.shift, random);
  Placement placement{place, random.chance(options_.flip)};
  placement.paint(cache_.pixels_of(index), region, pixels);
  add_visible_objects(image, placement, region, picture.objects);
  picture.sources.push_back(index);
}

}  // namespace boxwright
