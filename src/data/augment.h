#pragma once

#include "config/schema.h"
#include "core/random.h"
#include "data/canvas.h"
#include "data/image_cache.h"
#include "data/placement.h"
#include "data/steps.h"

namespace boxwright {

struct AugmentOptions {
  enum class Framing : uint8_t { zoom, jitter, ssd, steps };

  Task task = Task::detection;
  Framing framing = Framing::zoom;
  double jitter_low = 0.5;
  double jitter_high = 2;
  double expand = 2;
  double multi_scale = 0;
  double mixup = 0;
  double cutmix = 0;
  double mosaic = 0.5;
  double mosaic_until = 0.8;
  double zoom = 1.4;
  double shift = 0.1;
  double flip = 0.5;
  double vertical_flip = 0;
  double quarter_turn = 0;
  double jpeg = 0;
  int jpeg_low = 30;
  double brightness = 0.3;
  double saturation = 0.4;
  double hue = 6;
  std::vector<std::string> steps;

  void describe(Schema& schema);
  // Throws if they contradict each other.
  void check() const;
};

struct Picture {
  std::vector<Object> objects;
  std::vector<size_t> sources;  // The images that it is made of.
  double first_share = 1;       // For a classifier: how much of it shows the first of them.
};

struct Lineup {
  std::vector<size_t> positions;  // In the run's sequence of pictures.
  Size size;
};

// Draws a run's pictures, in which epochs run on into each other. A picture depends only on the
// seed and the arguments of `draw`.
class Augmenter {
 public:
  Augmenter(std::span<const Image> images, const Canvas& canvas, const AugmentOptions& options,
            uint64_t seed, size_t cache_bytes);

  // The batch with this number in the run. Where the canvas follows each image's shape, batches are
  // of images with like shapes, and only as large as those need.
  Lineup lineup(size_t batch, size_t count, size_t step) const;
  // Fills `pixels`, and returns what is on it. `progress` is the
  // share of the run that is done. Safe on any thread.
  Picture draw(size_t position, double progress, cv::Mat& pixels);

 private:
  size_t image_at(size_t position) const;
  Size fitted_size(Size image, Size picture) const;
  Size shape_at(size_t position) const;
  Lineup group_by_shape(size_t batch, size_t count) const;
  // Of a recent image, which is likely to be decoded already.
  size_t partner_of(size_t position, Random& random) const;
  cv::Mat draw_partner(size_t position, double progress, Random& random, Size size,
                       Picture& picture);
  void draw_scene(size_t index, size_t position, double progress, Random& random, cv::Mat& pixels,
                  Picture& picture);
  void draw_part(size_t index, const cv::Rect& region, Random& random, cv::Mat& pixels,
                 Picture& picture);
  // `placement` says only which way round the image lies.
  void draw_view(size_t index, Placement placement, const cv::Rect& region, Random& random,
                 cv::Mat& pixels, Picture& picture);

  std::span<const Image> images_;
  Canvas canvas_;
  AugmentOptions options_;
  AugmentSteps steps_;
  Random random_;
  ImageCache cache_;
};

}  // namespace boxwright
