#include "data/steps.h"

#include <cmath>
#include <numbers>
#include <opencv2/core.hpp>

#include "config/clause.h"
#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

using Kind = AugmentStep::Kind;

double share_inside(const Box& box, const Box& window) {
  const Box shared = intersection(box, window);
  return shared.empty() ? 0 : shared.area() / box.area();
}

}  // namespace

void AugmentStep::describe(Schema& schema) {
  const Field& name = schema.choice("name", kind,
                                    {"crop", "square_crop", "scale_and_pad", "pad", "brightness",
                                     "contrast", "saturation", "hue", "grey"},
                                    "");
  const auto only_for = [&](const std::vector<std::string>& names,
                            std::initializer_list<Field*> fields) {
    for (Field* field : fields) field->only_with(name, names);
  };
  schema.field("chance", chance, "").between(0, 1);
  only_for({"crop", "square_crop", "scale_and_pad", "brightness", "contrast", "saturation", "hue"},
           {&schema.field("low", low, "").between(-1, 100),
            &schema.field("high", high, "").between(-1, 100)});
  only_for({"crop"}, {&schema.field("min_aspect", min_aspect, "").between(0.01, 100),
                      &schema.field("max_aspect", max_aspect, "").between(0.01, 100),
                      &schema.field("covered", covered, "").between(0, 1),
                      &schema.field("overlap", overlap, "").between(0, 1)});
  only_for({"square_crop"}, {&schema.field("sizes", sizes, "").at_least(1),
                             &schema.field("border", border, "").at_least(0)});
  only_for({"pad"},
           {&schema.field("width", width, "").at_least(0),
            &schema.field("height", height, "").at_least(0), &schema.field("black", is_black, "")});
}

AugmentSteps parse_steps(const std::vector<std::string>& texts) {
  AugmentSteps steps;
  for (const std::string& text : texts) {
    std::vector<AugmentStep> choices;
    for (const std::string_view choice : split(text, "|")) {
      const AugmentStep& step =
          choices.emplace_back(parse_clause<AugmentStep>(choice, "augment.steps"));
      if (step.low > step.high || (step.kind <= Kind::scale_and_pad && step.low < 0.001))
        throw InputError(
            "augment.steps, in '{}': low must not be above high, and a size must be above 0.",
            text);
    }
    if (!choices.empty()) steps.push_back(choices);
  }
  return steps;
}

View::View(const AugmentSteps& steps, Size image, std::span<const Box> boxes, Random& random)
    : frame(box_of(image)), visible(frame), is_kept(boxes.size(), true) {
  for (const std::vector<AugmentStep>& choices : steps) {
    const AugmentStep& step = choices[random.below(choices.size())];
    if (random.chance(step.chance)) take(step, boxes, random);
    visible = intersection(visible, frame);
  }
}

void View::take(const AugmentStep& step, std::span<const Box> boxes, Random& random) {
  if (step.kind == Kind::crop) {
    const Box crop = draw_crop(step, boxes, random);
    for (size_t i = 0; i < boxes.size(); ++i)
      is_kept[i] =
          is_kept[i] && share_inside(intersection(boxes[i], visible), crop) >= step.overlap;
    frame = crop;
  } else if (step.kind == Kind::square_crop) {
    frame = draw_square(step, random);
  } else if (step.kind == Kind::scale_and_pad) {
    const double side = std::max(frame.width, frame.height) / random.uniform(step.low, step.high);
    frame = {frame.x + random.uniform(0, std::max(frame.width - side, 0.0)),
             frame.y + random.uniform(0, std::max(frame.height - side, 0.0)), side, side};
  } else if (step.kind == Kind::pad) {
    const double wider = random.uniform(0, step.width);
    const double taller = random.uniform(0, step.height);
    frame = {frame.x - random.uniform(0, wider), frame.y - random.uniform(0, taller),
             frame.width + wider, frame.height + taller};
    has_black_margins = step.is_black;
  } else {
    colour_changes_.emplace_back(step.kind, random.uniform(step.low, step.high));
  }
}

Box View::draw_crop(const AugmentStep& step, std::span<const Box> boxes, Random& random) const {
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double aspect = random.uniform(step.min_aspect, step.max_aspect);
    const double least = std::sqrt(step.low * frame.area() / aspect);
    const double most = std::min(
        {std::sqrt(step.high * frame.area() / aspect), frame.height, frame.width / aspect});
    if (least > most) continue;
    const double height = random.uniform(least, most);
    const Box crop{frame.x + random.uniform(0, frame.width - height * aspect),
                   frame.y + random.uniform(0, frame.height - height), height * aspect, height};
    const auto is_covered = [&](const Box& box) {
      return share_inside(box, crop) >= step.covered - 1e-9;
    };
    if (boxes.empty() ? is_covered(frame) : std::ranges::any_of(boxes, is_covered)) return crop;
  }
  return frame;
}

Box View::draw_square(const AugmentStep& step, Random& random) const {
  const double part = static_cast<double>(random.below(step.sizes)) / std::max(step.sizes - 1, 1);
  const double side = std::lerp(step.low, step.high, part) * std::max(frame.width, frame.height);
  const auto centre = [&](double length) {
    double border = step.border;
    while (2 * border > length) border /= 2;
    return random.uniform(border, length - border);
  };
  return {frame.x + centre(frame.width) - side / 2, frame.y + centre(frame.height) - side / 2, side,
          side};
}

// Every change is affine in RGB, so they make one pass together.
void View::recolour(cv::Mat& pixels) const {
  if (colour_changes_.empty()) return;
  const cv::Scalar mean = cv::mean(pixels);
  cv::Matx33d matrix = cv::Matx33d::eye();
  cv::Vec3d offset;
  for (const auto [kind, amount] : colour_changes_) {
    cv::Matx33d change = cv::Matx33d::eye();
    cv::Vec3d shift;
    if (kind == Kind::brightness) shift = cv::Vec3d::all(255 * amount);
    if (kind == Kind::saturation) change = saturated_and_turned(amount, 0);
    if (kind == Kind::hue) change = saturated_and_turned(1, 2 * std::numbers::pi * amount);
    if (kind == Kind::grey) change = cv::Vec3d::all(1) * cv::Matx13d(0.299, 0.587, 0.114);
    if (kind == Kind::contrast) {
      change *= amount;
      shift = (matrix * cv::Vec3d(mean.val) + offset) * (1 - amount);
    }
    matrix = change * matrix;
    offset = change * offset + shift;
  }
  cv::Mat affine;
  cv::hconcat(matrix, offset, affine);
  cv::transform(pixels, pixels, affine);
}

cv::Matx33d saturated_and_turned(double saturation, double radians) {
  const cv::Matx33d to_grey = cv::Matx33d::all(1.0 / 3);
  const cv::Matx33d quarter_turn =
      cv::Matx33d(0, -1, 1, 1, 0, -1, -1, 1, 0) * std::numbers::inv_sqrt3;
  const cv::Matx33d turned =
      (cv::Matx33d::eye() - to_grey) * std::cos(radians) + quarter_turn * std::sin(radians);
  return to_grey + turned * saturation;
}

}  // namespace boxwright
