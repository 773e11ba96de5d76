#include "report/illustrations.h"

#include <opencv2/imgproc.hpp>

#include "core/format.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/placement.h"

namespace boxwright {
namespace {

Size thumbnail_size(Size full) {
  constexpr int kSide = 480;
  return Canvas{{kSide, kSide}}.placed_size(full);
}

// Takes marks in the pixels of an image of size `full`.
Illustration shrunk(Illustration picture, Size full) {
  constexpr size_t kMostCaptions = 8;  // More would hide the picture.
  const auto [width, height] = thumbnail_size(full);
  cv::resize(picture.pixels, picture.pixels, {width, height}, 0, 0,
             width < picture.pixels.cols ? cv::INTER_AREA : cv::INTER_LINEAR);
  for (size_t index = 0; Mark& mark : picture.marks) {
    mark.box = mark.box.scaled(1.0 * width / full.width, 1.0 * height / full.height);
    mark.mask = Placement{box_of({width, height})}.placed(Outline{{}, {{mark.mask}}}, full,
                                                          {width, height});
    mark.shows_caption = mark.shows_caption && index++ < kMostCaptions;
  }
  return picture;
}

std::string name_of(const RunView& run, int label) {
  return label == kNothing ? "nothing" : printable(run.data.classes[label].name);
}

void mark_detections(const RunView& run, std::span<const Pairing> pairings, Illustration& picture) {
  size_t missed = 0;
  size_t wrong = 0;
  std::vector<Mark> right;
  for (const Pairing& one : pairings) {
    std::vector<Mark>& marks = one.is_right() ? right : picture.marks;
    if (one.predicted != kNothing) {
      marks.push_back({one.predicted_box,
                       formatted("{} {:.2f}", name_of(run, one.predicted), one.score),
                       (one.is_right() ? kRightDetection : kWrongDetection).colour, !one.is_right(),
                       one.predicted_mask});
      wrong += one.is_right() ? 0 : 1;
    }
    if (one.truth != kNothing) {
      marks.push_back({one.truth_box, name_of(run, one.truth),
                       (one.is_right() ? kFoundObject : kMissedObject).colour,
                       one.predicted == kNothing});
      missed += one.is_right() ? 0 : 1;
    }
  }
  picture.detail = formatted("{} missed, {} wrong, {} right", missed, wrong, right.size() / 2);
  std::ranges::move(right, std::back_inserter(picture.marks));
}

}  // namespace

std::vector<Illustration> illustrate_inputs(const RunView& run) {
  constexpr size_t kPictures = 8;
  const Images& images = run.data.train;
  Augmenter augmenter(images, run.plan.canvas, run.options.augment, run.options.train.seed,
                      /*cache_bytes=*/0);
  std::vector<Illustration> pictures;
  for (size_t i = 0; i < kPictures; ++i) {
    const auto [positions, size] = augmenter.lineup(i, /*count=*/1, /*step=*/0);
    Illustration picture{cv::Mat(size.height, size.width, CV_8UC3)};
    const Picture drawn = augmenter.draw(positions[0], /*progress=*/0, picture.pixels);
    for (const Object& object : drawn.objects) {
      if (!object.crowd)
        picture.marks.push_back({object.box, name_of(run, object.label), colour_of(object.label),
                                 false, object.outline ? object.outline->mask(size) : Mask()});
    }
    const int label = images[drawn.sources[0]].label;
    if (run.data.task == Task::classification)
      picture.marks.push_back({{}, name_of(run, label), colour_of(label)});
    pictures.push_back(shrunk(picture, size));
  }
  return pictures;
}

std::vector<Illustration> illustrate_mistakes(const RunView& run, const Diagnosis& diagnosis,
                                              size_t at_most) {
  std::vector<Illustration> pictures;
  for (const auto& [index, pairings] : diagnosis.worst) {
    if (pictures.size() == at_most) break;
    const Image& image = run.data.val[index];
    Illustration picture{decode_image(image.file, thumbnail_size(image.size)),
                         {},
                         std::string(file_name_of(image.file))};
    if (run.data.task == Task::detection) {
      mark_detections(run, pairings, picture);
    } else {
      const Pairing& one = pairings[0];
      picture.marks.push_back({{},
                               formatted("{} {:.2f}", name_of(run, one.predicted), one.score),
                               kWrongDetection.colour});
      picture.detail = "Labelled " + name_of(run, one.truth);
    }
    pictures.push_back(shrunk(picture, image.size));
  }
  return pictures;
}

}  // namespace boxwright
