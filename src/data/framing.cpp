#include "data/framing.h"

#include <algorithm>
#include <cmath>

namespace boxwright {
namespace {

// Where an image starts along one side of a region: anywhere that covers the most of it, give or
// take the shift.
double random_start(double region_start, double region_length, double length, double shift,
                    Random& random) {
  const double slack = region_length - length;
  const double margin = shift * region_length;
  return region_start +
         random.uniform(std::min(slack, 0.0) - margin, std::max(slack, 0.0) + margin);
}

// Cropped at random where it is too large, and padded at the bottom and the right where it is too
// small.
Box jittered(const Box& scaled, const Box& region, Random& random) {
  return {region.x - random.uniform(0, std::max(scaled.width - region.width, 0.0)),
          region.y - random.uniform(0, std::max(scaled.height - region.height, 0.0)), scaled.width,
          scaled.height};
}

// The SSD paper's window on an image of 1 x 1: a crop that overlaps some object by a random least
// amount, of the image on a larger sheet.
Box ssd_window(std::span<const Box> boxes, double most_expansion, Random& random) {
  constexpr int kAttempts = 50;
  const double side = random.chance(0.5) ? random.uniform(1, most_expansion) : 1;
  const Box sheet{random.uniform(1 - side, 0), random.uniform(1 - side, 0), side, side};
  constexpr std::array kLeastOverlaps{0.0, 0.1, 0.3, 0.5, 0.7, 0.9};
  const size_t choice = random.below(kLeastOverlaps.size() + 1);
  for (int attempt = 0; attempt < kAttempts && choice < kLeastOverlaps.size(); ++attempt) {
    Box crop{0, 0, side * random.uniform(0.3, 1), side * random.uniform(0.3, 1)};
    crop.x = sheet.x + random.uniform(0, side - crop.width);
    crop.y = sheet.y + random.uniform(0, side - crop.height);
    const auto overlaps_enough = [&](const Box& box) {
      const Box shared = intersection(box, crop);
      return !shared.empty() &&
             shared.area() >= kLeastOverlaps[choice] * (box.area() + crop.area() - shared.area());
    };
    const bool is_too_narrow =
        std::max(crop.width, crop.height) > 2 * std::min(crop.width, crop.height);
    if (!is_too_narrow && (boxes.empty() || std::ranges::any_of(boxes, overlaps_enough)))
      return crop;
  }
  return sheet;
}

}  // namespace

Box choose_place(const AugmentOptions& options, Size fitted, std::span<const Box> boxes,
                 const Box& region, Random& random) {
  if (options.framing == AugmentOptions::Framing::ssd) {
    const Box window = ssd_window(boxes, options.expand, random);
    const Box shown = jittered(box_of(fitted), region, random);
    const Box whole = Box{-window.x, -window.y, 1, 1}.scaled(shown.width / window.width,
                                                             shown.height / window.height);
    return {shown.x + whole.x, shown.y + whole.y, whole.width, whole.height};
  }
  if (options.framing == AugmentOptions::Framing::jitter) {
    const double scale = random.uniform(options.jitter_low, options.jitter_high);
    return jittered(box_of(fitted).scaled(scale, scale), region, random);
  }
  const double zoom = std::pow(options.zoom, random.uniform(-1, 1));
  Box place = box_of(fitted).scaled(zoom, zoom);
  place.x = random_start(region.x, region.width, place.width, options.shift, random);
  place.y = random_start(region.y, region.height, place.height, options.shift, random);
  return place;
}

double usual_enlargement(const AugmentOptions& options) {
  const double of_framing =
      std::array{options.zoom, std::max(options.jitter_low, options.jitter_high), 2.0, 2.0}.at(
          static_cast<size_t>(options.framing));
  return of_framing * (1 + options.multi_scale);
}

}  // namespace boxwright
