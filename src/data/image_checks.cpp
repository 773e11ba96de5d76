#include "data/image_checks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/parallel.h"
#include "data/image_file.h"

namespace boxwright {
namespace {

std::set<std::string> files_with_errors(const Problems& problems) {
  std::set<std::string> files;
  for (const Problem& problem : problems.sorted()) {
    if (problem.kind == &kMissingImage || problem.kind == &kUnreadableImage)
      files.insert(problem.file);
  }
  return files;
}

Outline scaled_to(Size frame, Outline outline) {
  for (Polygon& polygon : outline.polygons) {
    for (size_t i = 0; i < polygon.size(); ++i)
      polygon[i] *= i % 2 == 0 ? frame.width : frame.height;
  }
  return outline;
}

void check_mask_sizes(const Image& image, Size frame, Problems& problems) {
  for (const Object& object : image.objects) {
    if (!object.outline) continue;
    for (const auto& [mask, is_whole, left, top] : object.outline->patches) {
      if (!is_whole || mask.size == frame) continue;
      problems.add(
          kSizeMismatch, image.file,
          formatted("{} is {} x {}, but a mask of it is {} x {}. Export the masks again.",
                    image.file, frame.width, frame.height, mask.size.width, mask.size.height));
      return;
    }
  }
}

void move_to_upright_pixels(Image& image, bool has_relative_boxes, Problems& problems) {
  const ImageHeader header = probe_image(image.file);
  const Size stated = std::exchange(image.size, header.upright());
  const bool is_on_stored_pixels = stated == header.stored && stated != image.size;
  const Size frame = is_on_stored_pixels ? header.stored : image.size;
  check_mask_sizes(image, frame, problems);
  for (Object& object : image.objects) {
    if (has_relative_boxes) {
      object.box = object.box.scaled(frame.width, frame.height);
      object.area = object.box.area();
    }
    if (is_on_stored_pixels) object.box = header.turned_upright(object.box);
    if (object.outline && has_relative_boxes)
      object.outline = std::make_shared<Outline>(scaled_to(frame, *object.outline));
    if (object.outline && is_on_stored_pixels)
      object.outline = std::make_shared<Outline>(header.turned_upright(*object.outline));
  }
  if (has_relative_boxes || box_of(stated).empty() || stated == frame || image.objects.empty())
    return;
  problems.add(
      kSizeMismatch, image.file,
      formatted("{} is {} x {}, but its annotation is for {} x {}. Put back the image that was "
                "labelled, or correct the annotation.",
                image.file, image.size.width, image.size.height, stated.width, stated.height));
}

// Boxes that suggest other units, if they are the most.
struct Suspects {
  size_t count = 0;
  std::string first_file;

  void add(const Image& image) {
    if (count++ == 0) first_file = image.file;
  }
};

struct BoxTallies {
  size_t all = 0;
  Suspects outside;
  Suspects under_a_pixel;
};

// Tools write placeholders, such as a polygon of zeros, where they have no outline.
bool is_stray(const Outline& outline, const Box& box, Size image) {
  constexpr double kLeastOverlap = 0.1;
  const Box bounds = intersection(outline.bounds(), box_of(image));
  const Box shared = intersection(bounds, box);
  const bool has_inside =
      !outline.patches.empty() ||
      std::ranges::any_of(outline.polygons, [](const Polygon& one) { return one.size() >= 6; });
  return !has_inside || shared.empty() ||
         shared.area() < kLeastOverlap * std::max(bounds.area(), box.area());
}

void clip_boxes(Image& image, BoxTallies& tallies, Problems& problems) {
  // Relative coordinates are rounded, and Pascal VOC counts from 1.
  constexpr double kUnremarkableOverhang = 1;
  if (box_of(image.size).empty()) return;
  for (size_t number = 1; Object& object : image.objects) {
    const Box box = object.box;
    const Box inside = intersection(box, box_of(image.size));
    const double overhang = std::max(box.width - inside.width, box.height - inside.height);
    const auto report = [&](const ProblemKind& kind, std::string_view fate) {
      problems.add(kind, image.file,
                   formatted("{}: object {}, from ({:g}, {:g}) to ({:g}, {:g}), {}.", image.file,
                             number, box.x, box.y, box.right(), box.bottom(), fate));
    };
    ++tallies.all;
    if (inside.empty()) {
      tallies.outside.add(image);
      report(kEmptyBox, "has no area in the image, and is dropped");
    } else if (overhang > kUnremarkableOverhang) {
      report(kClippedBox, "overhangs the image, and is clipped");
    } else if (inside.right() <= 1 && inside.bottom() <= 1) {
      tallies.under_a_pixel.add(image);
    }
    if (!inside.empty() && object.outline && is_stray(*object.outline, inside, image.size)) {
      report(kStrayOutline,
             "has an outline that is empty or lies elsewhere, and counts as a plain box");
      object.outline = nullptr;
    }
    if (inside.empty() || overhang > 1e-9) object.box = inside;
    ++number;
  }
  std::erase_if(image.objects, [](const Object& object) { return object.box.empty(); });
}

void check_units(const BoxTallies& tallies, Problems& problems) {
  if (const auto& [count, file] = tallies.under_a_pixel; count * 2 > tallies.all) {
    problems.add(kOtherUnits, file,
                 formatted("Most boxes lie within their image's first pixel, as for {}. They "
                           "seem to be fractions of the image; this format needs pixels.",
                           file));
  }
  if (const auto& [count, file] = tallies.outside; count * 2 > tallies.all) {
    problems.add(kOtherUnits, file,
                 formatted("Most boxes have no area inside their image, as for {}. Check their "
                           "units and the order of their numbers.",
                           file));
  }
}

}  // namespace

void check_against_image_files(Dataset& dataset, bool has_relative_boxes, Problems& problems) {
  const std::set<std::string> missing = files_with_errors(problems);
  BoxTallies tallies;
  for (auto& split : dataset.splits) {
    Images& images = split.second;
    parallel_for_each(images.size(), [&](size_t i) {
      if (missing.contains(images[i].file)) return;
      const bool is_read = problems.attempt(kUnreadableImage, images[i].file, [&] {
        move_to_upright_pixels(images[i], has_relative_boxes, problems);
      });
      if (!is_read && has_relative_boxes) images[i].size = {};
    });
    for (Image& image : images) clip_boxes(image, tallies, problems);
  }
  check_units(tallies, problems);
}

void check_decoding(const Images& images, Problems& problems) {
  const std::set<std::string> known = files_with_errors(problems);
  parallel_for_each(images.size(), [&](size_t i) {
    const std::string& file = images[i].file;
    if (!known.contains(file))
      problems.attempt(kUnreadableImage, file, [&] { decode_image(file, {1, 1}); });
  });
}

}  // namespace boxwright
