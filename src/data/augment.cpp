#include "data/augment.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include "core/error.h"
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
  if (brightness == 1 && saturation == 1 && angle == 0) return;
  cv::transform(pixels, pixels, cv::Matx33f(saturated_and_turned(saturation, angle) * brightness));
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

// Of the picture's shape, and of any share of its area alike.
cv::Rect choose_patch(Size picture, Random& random) {
  const double scale = std::sqrt(random.uniform());
  const int width = std::max(static_cast<int>(picture.width * scale), 1);
  const int height = std::max(static_cast<int>(picture.height * scale), 1);
  const auto x = static_cast<int>(random.below(picture.width - width + 1));
  const auto y = static_cast<int>(random.below(picture.height - height + 1));
  return {x, y, width, height};
}

Box box_in(const cv::Rect& region) {
  return Box::from_corners(region.x, region.y, region.br().x, region.br().y);
}

// What shows of it in a region of the picture, if anything does.
std::optional<Object> visible_part(Object object, Size image, const Placement& placement,
                                   const cv::Rect& region, Size picture, double least_share) {
  const Box box = placement.placed(object.box, image);
  object.box = intersection(box, box_in(region));
  if (object.outline && !object.box.empty()) {
    Mask mask = placement.placed(*object.outline, image, picture)
                    .placed(-region.x, -region.y, {region.width, region.height})
                    .placed(region.x, region.y, picture);
    // What is left of a cut object may be smaller than what is left of its box.
    if (object.box.area() < 0.99 * box.area()) object.box = intersection(object.box, mask.bounds());
    object.outline = Outline::of_mask(std::move(mask));
  }
  if (object.box.empty()) return std::nullopt;
  // A sliver is neither a fair example nor background, so it is ignored as a crowd is.
  object.crowd = object.crowd || object.box.area() < least_share * box.area();
  return object;
}

// With the image that way round, and over this box.
std::vector<Box> boxes_of(const Image& image, Placement placement, const Box& place) {
  placement.place = place;
  std::vector<Box> boxes;
  boxes.reserve(image.objects.size());
  for (const Object& object : image.objects)
    boxes.push_back(placement.placed(object.box, image.size));
  return boxes;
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
  } else {
    schema.field("mixup", mixup, "Chance that a second image is blended in, with its class")
        .between(0, 1);
    schema.field("cutmix", cutmix, "Chance that otherwise a patch of one is pasted in")
        .between(0, 1);
    schema.field("mix_until", mosaic_until, "Share of the run after which both stop").between(0, 1);
  }
  const Field& name = schema.choice(
      "framing", framing, {"zoom", "jitter", "ssd", "steps"},
      "Zoom and shift; scale, then crop or pad; SSD's expansion and crop; or a list of steps");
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
  schema.field("steps", steps, "Crops, padding and changes of colour, in order")
      .only_with(name, {"steps"});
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

void AugmentOptions::check() const {
  if (jitter_low > jitter_high)
    throw InputError("augment.jitter_low is above augment.jitter_high. Lower it.");
  if (task == Task::classification && mixup + cutmix == 0 &&
      mosaic_until != AugmentOptions().mosaic_until)
    throw InputError("augment.mix_until needs augment.mixup or augment.cutmix. Set one.");
  parse_steps(steps);
}

Augmenter::Augmenter(std::span<const Image> images, const Canvas& canvas,
                     const AugmentOptions& options, uint64_t seed, size_t cache_bytes)
    : images_(images),
      canvas_(canvas),
      options_(options),
      steps_(parse_steps(options.steps)),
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

// A picture that suits several shapes may have more room than one of them should take.
Size Augmenter::fitted_size(Size image, Size picture) const {
  const Size filling = Canvas{picture, canvas_.fit}.placed_size(image);
  const Size usual = canvas_.placed_size(image);
  return options_.multi_scale == 0 && usual.width < filling.width ? usual : filling;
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
  if (options_.multi_scale == 0) return lineup;
  for (int* side : {&lineup.size.width, &lineup.size.height})
    *side = std::max(static_cast<int>(std::lround(*side * scale / kSizeStep)), 1) * kSizeStep;
  return lineup;
}

Picture Augmenter::draw(size_t position, double progress, cv::Mat& pixels) {
  Random random = random_.fork("augment").fork(position);
  Picture picture;
  draw_scene(image_at(position), position, progress, random, pixels, picture);
  const bool may_mix = progress < options_.mosaic_until;
  if (may_mix && random.chance(options_.mixup)) {
    const cv::Mat other = draw_partner(position, progress, random, size_of(pixels), picture);
    // A detector has to find the objects of both.
    const double least = options_.task == Task::detection ? 0.4 : 0;
    picture.first_share = random.uniform(least, 1 - least);
    cv::addWeighted(pixels, picture.first_share, other, 1 - picture.first_share, 0, pixels);
  } else if (may_mix && options_.cutmix > 0 && random.chance(options_.cutmix)) {
    const cv::Mat other = draw_partner(position, progress, random, size_of(pixels), picture);
    const cv::Rect patch = choose_patch(size_of(pixels), random);
    other(patch).copyTo(pixels(patch));
    picture.first_share = 1 - box_in(patch).area() / box_of(size_of(pixels)).area();
  }
  change_colours(options_, random, pixels);
  if (random.chance(options_.jpeg))
    compress(static_cast<int>(random.uniform(options_.jpeg_low, 101)), pixels);
  return picture;
}

cv::Mat Augmenter::draw_partner(size_t position, double progress, Random& random, Size size,
                                Picture& picture) {
  cv::Mat pixels(size.height, size.width, CV_8UC3);
  draw_scene(partner_of(position, random), position, progress, random, pixels, picture);
  return pixels;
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
  picture.sources.push_back(index);
  if (options_.framing == AugmentOptions::Framing::steps) {
    draw_view(index, placement, region, random, pixels, picture);
    return;
  }
  constexpr double kLeastVisibleShare = 0.2;
  const Size turned = placement.is_transposed ? image.size.turned() : image.size;
  const Size fitted = fitted_size(turned, size_of(pixels));
  placement.place = choose_place(options_, fitted, boxes_of(image, placement, {0, 0, 1, 1}),
                                 box_in(region), random);
  placement.paint(cache_.pixels_of(index), region, canvas_.padding_colour(), pixels);
  for (const Object& object : image.objects) {
    if (auto part = visible_part(object, image.size, placement, region, size_of(pixels),
                                 kLeastVisibleShare))
      picture.objects.push_back(std::move(*part));
  }
}

void Augmenter::draw_view(size_t index, Placement placement, const cv::Rect& region, Random& random,
                          cv::Mat& pixels, Picture& picture) {
  const Image& image = images_[index];
  const Size turned = placement.is_transposed ? image.size.turned() : image.size;
  const View view(steps_, turned, boxes_of(image, placement, box_of(turned)), random);
  const Box& frame = view.frame;
  const Size fitted = fitted_size(
      {static_cast<int>(std::ceil(frame.width)), static_cast<int>(std::ceil(frame.height))},
      size_of(pixels));
  const auto on_picture = [&](const Box& box) {
    const Box scaled = Box{box.x - frame.x, box.y - frame.y, box.width, box.height}.scaled(
        fitted.width / frame.width, fitted.height / frame.height);
    return Box{scaled.x + region.x, scaled.y + region.y, scaled.width, scaled.height};
  };
  const auto in_region = [&](const Box& box) {
    const Box own = on_picture(box);
    return box.empty() ? cv::Rect()
                       : cv::Rect(cv::Rect2d(own.x, own.y, own.width, own.height)) & region;
  };
  const cv::Mat source = cache_.pixels_of(index);
  const cv::Scalar margins = view.has_black_margins ? cv::Scalar() : cv::mean(source);
  const cv::Rect shown = in_region(view.visible);
  if (shown != region) {
    pixels(region) = canvas_.padding_colour();
    if (const cv::Rect framed = in_region(frame); !framed.empty()) pixels(framed) = margins;
  }
  if (shown.empty()) return;
  placement.place = on_picture(box_of(turned));
  placement.paint(source, shown, margins, pixels);
  cv::Mat painted = pixels(shown);
  view.recolour(painted);
  for (size_t i = 0; i < image.objects.size(); ++i) {
    auto part = visible_part(image.objects[i], image.size, placement, shown, size_of(pixels), 0);
    if (part && view.is_kept[i]) picture.objects.push_back(std::move(*part));
  }
}

}  // namespace boxwright
