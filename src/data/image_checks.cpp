#include "data/image_checks.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/image_file.h"

namespace boxwright {
namespace {

void move_to_upright_pixels(Image& image, bool has_relative_boxes) {
  const ImageHeader header = probe_image(image.file);
  const Size stated = std::exchange(image.size, header.upright());
  if (has_relative_boxes) {
    for (Object& object : image.objects) {
      object.box = object.box.scaled(image.size.width, image.size.height);
      object.area = object.box.area();
    }
  } else if (stated == header.stored && stated != image.size) {
    for (Object& object : image.objects) object.box = header.turned_upright(object.box);
  } else if (!box_of(stated).empty() && stated != image.size && !image.objects.empty()) {
    throw InputError(
        "{} is {} x {}, but its annotation is for {} x {}. Put back the image that was labelled, "
        "or correct the annotation.",
        image.file, image.size.width, image.size.height, stated.width, stated.height);
  }
}

struct Tally {
  size_t count = 0;
  std::string first_file;

  void add(const Image& image) {
    if (count++ == 0) first_file = image.file;
  }
};

struct BoxTallies {
  size_t all = 0;
  Tally clipped;
  Tally dropped;
  Tally under_a_pixel;
};

void clip_boxes(Image& image, BoxTallies& tallies) {
  // Relative coordinates are rounded, and Pascal VOC counts from 1.
  constexpr double kUnremarkableOverhang = 1;
  for (Object& object : image.objects) {
    const Box inside = intersection(object.box, box_of(image.size));
    const double overhang =
        std::max(object.box.width - inside.width, object.box.height - inside.height);
    ++tallies.all;
    if (inside.empty()) {
      tallies.dropped.add(image);
    } else if (overhang > kUnremarkableOverhang) {
      tallies.clipped.add(image);
    } else if (inside.right() <= 1 && inside.bottom() <= 1) {
      tallies.under_a_pixel.add(image);
    }
    if (inside.empty() || overhang > 1e-9) object.box = inside;
  }
  std::erase_if(image.objects, [](const Object& object) { return object.box.empty(); });
}

void report(const BoxTallies& tallies) {
  if (tallies.under_a_pixel.count * 2 > tallies.all) {
    throw InputError(
        "Most boxes lie within their image's first pixel, as for {}. They seem to be "
        "fractions of the image; this format needs pixels.",
        tallies.under_a_pixel.first_file);
  }
  if (tallies.dropped.count * 2 > tallies.all) {
    throw InputError(
        "Most boxes have no area inside their image, as for {}. Check their units and "
        "the order of their numbers.",
        tallies.dropped.first_file);
  }
  if (tallies.clipped.count > 0) {
    note("Clipped {} to the image's edge, first in {}", count_of(tallies.clipped.count, "box"),
         tallies.clipped.first_file);
  }
  if (tallies.dropped.count > 0) {
    note("Dropped {} without area, first in {}", count_of(tallies.dropped.count, "box"),
         tallies.dropped.first_file);
  }
}

}  // namespace

void check_against_image_files(Dataset& dataset, bool has_relative_boxes) {
  BoxTallies tallies;
  for (auto& split : dataset.splits) {
    Images& images = split.second;
    parallel_for_each(images.size(),
                      [&](size_t i) { move_to_upright_pixels(images[i], has_relative_boxes); });
    for (Image& image : images) clip_boxes(image, tallies);
  }
  report(tallies);
}

}  // namespace boxwright
