#include "data/augment.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include "data/framing.h"
#include "data/image_file.h"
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

void compress(int quality, cv::Mat& pixels) {
  const std::string bytes = encode_image(".jpg", pixels, quality);
  cv::imdecode(std::vector<uint8_t>(bytes.begin(), bytes.end()), cv::IMREAD_COLOR_RGB)
      .copyTo(pixels);
}

Placement choose_turn(const AugmentOptions& options, Random& random) {
  Placement placement{{},
                      random.chance(options.flip),
                      random.chance(options.vertical_flip),
                      random.chance(options.quarter_turn)};
  // A quarter turn is a transposition and one mirroring.
  if (placement.is_transposed) {
    bool& mirrors = random.chance(0.5) ? placement.mirrors_x : placement.mirrors_y;
    mirrors = !mirrors;
  }
  return placement;
}

void add_visible_objects(const Image& image, const Placement& placement, const cv::Rect& region,
                         Size picture, std::vector<Object>& objects) {
  constexpr double kLeastVisibleShare = 0.2;
  for (Object object : image.objects) {
    const Box box = placement.placed(object.box, image.size);
    object.box =
        intersection(box, Box::from_corners(region.x, region.y, region.br().x, region.br().y));
    if (object.box.empty()) continue;
    if (object.outline) {
      Mask mask = placement.placed(*object.outline, image.size, picture)
                      .placed(-region.x, -region.y, {region.width, region.height})
                      .placed(region.x, region.y, picture);
      // What is left of a cut object may be smaller than what is left of its box.
      if (object.box.area() < 0.99 * box.area())
        object.box = intersection(object.box, mask.bounds());
      if (object.box.empty()) continue;
      object.outline = Outline::of_mask(std::move(mask));
    }
    // A sliver is neither a fair example nor background, so it is ignored as a crowd is.
    object.crowd = object.crowd || object.box.area() < kLeastVisibleShare * box.area();
    objects.push_back(object);
  }
}

}  // namespace

void AugmentOptions::describe(Schema& schema) {
  if (task == Task::detection) {
    schema.field("mosaic", mosaic, "Chance that a picture is made of four images").between(0, 1);
    schema
        .field("mosaic_until", mosaic_until, "Share of the run after which mosaics and mixup stop")
        .between(0, 1);
    schema.field("mixup", mixup, "Chance that a second picture is blended in, with its objects")
        .between(0, 1);
  }
  const Field& name =
      schema.choice("framing", framing, {"zoom", "jitter", "ssd"},
                    "Zoom and shift; scale, then crop or pad; or SSD's expansion and crop");
  schema.field("zoom", zoom, "Images grow or shrink by up to this factor")
      .between(1, 8)
      .only_with(name, {"zoom"});
  schema.field("shift", shift, "Images move by up to this share of the picture")
      .between(0, 0.5)
      .only_with(name, {"zoom"});
  schema.field("jitter_low", jitter_low, "The least scale")
      .between(0.05, 8)
      .only_with(name, {"jitter"});
  schema.field("jitter_high", jitter_high, "The greatest scale")
      .between(0.05, 8)
      .only_with(name, {"jitter"});
  schema
      .field("expand", expand, "Half of the images go on a sheet of up to so many times their size")
      .between(1, 8)
      .only_with(name, {"ssd"});
  schema.field("multi_scale", multi_scale, "A step's pictures grow or shrink by up to this share")
      .between(0, 0.9);
  schema.field("flip", flip, "Chance of a mirror image; use 0 if left and right differ")
      .between(0, 1);
  schema.field("vertical_flip", vertical_flip, "Chance of a mirror image from top to bottom")
      .between(0, 1);
  schema.field("quarter_turn", quarter_turn, "Chance of a quarter turn, either way").between(0, 1);
  const Field& chance =
      schema.field("jpeg", jpeg, "Chance that a picture goes through JPEG compression")
          .between(0, 1);
  schema.field("jpeg_low", jpeg_low, "Its lowest quality; the highest is 100")
      .between(1, 100)
      .unless_zero(chance);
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
          [canvas, zoom = usual_enlargement(options)](Size image) {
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

Size Augmenter::shape_at(size_t position) const {
  const Size placed = canvas_.placed_size(images_[image_at(position)].size);
  return {rounded_up_side(placed.width), rounded_up_side(placed.height)};
}

// The pictures of a few batches are sorted by shape, and those batches are then shuffled.
Lineup Augmenter::group_by_shape(size_t batch, size_t count) const {
  constexpr size_t kMostBatches = 16;
  // More than an epoch would bring an image together with itself.
  const size_t batches = std::clamp<size_t>(images_.size() / count, 1, kMostBatches);
  const size_t window = batch / batches;
  std::vector<std::pair<double, size_t>> by_shape;
  for (size_t position = window * batches * count; by_shape.size() < batches * count; ++position) {
    const Size shape = shape_at(position);
    by_shape.emplace_back(1.0 * shape.width / shape.height, position);
  }
  std::ranges::sort(by_shape);
  const size_t group = random_.fork("groups").fork(window).shuffled(batch % batches, batches);
  Lineup lineup;
  for (const auto& [aspect, position] : std::span(by_shape).subspan(group * count, count)) {
    const Size shape = shape_at(position);
    lineup.positions.push_back(position);
    lineup.size = {std::max(lineup.size.width, shape.width),
                   std::max(lineup.size.height, shape.height)};
  }
  return lineup;
}

Lineup Augmenter::lineup(size_t batch, size_t count, size_t step) const {
  Lineup lineup{std::vector<size_t>(count), canvas_.size};
  std::iota(lineup.positions.begin(), lineup.positions.end(), batch * count);
  if (canvas_.bounds) lineup = group_by_shape(batch, count);
  const double scale =
      1 + random_.fork("size").fork(step).uniform(-options_.multi_scale, options_.multi_scale);
  for (int* side : {&lineup.size.width, &lineup.size.height})
    *side = std::max(static_cast<int>(std::lround(*side * scale / kSizeStep)), 1) * kSizeStep;
  return lineup;
}

Picture Augmenter::draw(size_t position, double progress, cv::Mat& pixels) {
  Random random = random_.fork("augment").fork(position);
  Picture picture;
  draw_scene(image_at(position), position, progress, random, pixels, picture);
  if (progress < options_.mosaic_until && random.chance(options_.mixup)) {
    cv::Mat other(pixels.size(), pixels.type());
    draw_scene(partner_of(position, random), position, progress, random, other, picture);
    const double share = random.uniform(0.4, 0.6);
    cv::addWeighted(pixels, share, other, 1 - share, 0, pixels);
  }
  change_colours(options_, random, pixels);
  if (random.chance(options_.jpeg))
    compress(static_cast<int>(random.uniform(options_.jpeg_low, 101)), pixels);
  return picture;
}

void Augmenter::draw_scene(size_t index, size_t position, double progress, Random& random,
                           cv::Mat& pixels, Picture& picture) {
  const auto [width, height] = size_of(pixels);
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
}

void Augmenter::draw_part(size_t index, const cv::Rect& region, Random& random, cv::Mat& pixels,
                          Picture& picture) {
  const Image& image = images_[index];
  Placement placement = choose_turn(options_, random);
  placement.place = {0, 0, 1, 1};
  std::vector<Box> shares;
  shares.reserve(image.objects.size());
  for (const Object& object : image.objects)
    shares.push_back(placement.placed(object.box, image.size));
  const Size turned = placement.is_transposed ? image.size.turned() : image.size;
  const Size fitted = Canvas{size_of(pixels), canvas_.fit}.placed_size(turned);
  const cv::Rect2d room = region;
  placement.place =
      choose_place(options_, fitted, shares, {room.x, room.y, room.width, room.height}, random);
  placement.paint(cache_.pixels_of(index), region, pixels);
  add_visible_objects(image, placement, region, size_of(pixels), picture.objects);
  picture.sources.push_back(index);
}

}  // namespace boxwright
