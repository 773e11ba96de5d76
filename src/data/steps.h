#pragma once

// Augmentation as a list of steps, as the TensorFlow Object Detection API has it. The steps only
// move a frame over the image, which is then resized once.

#include <opencv2/core/mat.hpp>
#include <span>

#include "config/schema.h"
#include "core/box.h"
#include "core/random.h"

namespace boxwright {

struct AugmentStep {
  enum class Kind : uint8_t {
    crop,
    square_crop,
    scale_and_pad,
    pad,
    brightness,
    contrast,
    saturation,
    hue,
    grey
  };

  Kind kind = Kind::crop;
  double chance = 1;
  double low = 1;  // The range of a crop's area, a scale, a factor or a shift.
  double high = 1;
  double min_aspect = 0.75;
  double max_aspect = 1.33;
  double covered = 0;  // A crop holds this share of some object,
  double overlap = 0;  // and drops those of which it holds less than this.
  int sizes = 8;
  int border = 128;
  int width = 0;  // The most padding.
  int height = 0;
  bool is_black = true;  // Or else of the image's mean colour.

  void describe(Schema& schema);
};

// Each is one step, or several between bars, of which a picture gets one.
using AugmentSteps = std::vector<std::vector<AugmentStep>>;
AugmentSteps parse_steps(const std::vector<std::string>& texts);

// What the steps make of an image, in its own pixels.
class View {
 public:
  View(const AugmentSteps& steps, Size image, std::span<const Box> boxes, Random& random);

  // Takes the pixels of `visible`.
  void recolour(cv::Mat& pixels) const;

  Box frame;
  Box visible;  // The part of the image that no crop has cut.
  std::vector<bool> is_kept;
  bool has_black_margins = true;

 private:
  Box draw_crop(const AugmentStep& step, std::span<const Box> boxes, Random& random) const;
  Box draw_square(const AugmentStep& step, Random& random) const;
  void take(const AugmentStep& step, std::span<const Box> boxes, Random& random);

  std::vector<std::pair<AugmentStep::Kind, double>> colour_changes_;
};

// Scales a colour's distance from grey, and turns it about the grey axis. Both are linear in RGB.
cv::Matx33d saturated_and_turned(double saturation, double radians);

}  // namespace boxwright
