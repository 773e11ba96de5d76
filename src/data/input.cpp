#include "data/input.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace boxwright {
namespace {

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 1;
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

double longer_side(const Image& image) { return std::max(image.size.width, image.size.height); }

// The shape in which nine images in ten fit at full scale, so that little of it is padding.
double suitable_aspect(const Images& images) {
  std::vector<double> widths;
  std::vector<double> heights;
  for (const Image& image : images) {
    widths.push_back(image.size.width / longer_side(image));
    heights.push_back(image.size.height / longer_side(image));
  }
  return std::clamp(quantile(widths, 0.9) / quantile(heights, 0.9), 0.05, 20.0);
}

// Large enough that three objects in four span two and a half cells of the finest map.
int suitable_detection_size(const Images& images) {
  constexpr double kWantedSide = 2.5 * 8;
  std::vector<double> sides;
  for (const Image& image : images) {
    for (const Object& object : image.objects)
      sides.push_back(std::sqrt(object.box.area()) / longer_side(image));
  }
  return rounded_up_side(std::clamp(kWantedSide / quantile(sides, 0.25), 320.0, 640.0));
}

}  // namespace

void InputOptions::describe(Schema& schema) {
  schema.field("size", size, "The longer side of the network's input, in pixels").between(32, 4096);
  schema.field("aspect", aspect, "The input's width over its height").between(0.05, 20);
  schema.field("multiple", multiple, "The input's sides are multiples of this").between(1, 512);
  if (task != Task::detection) return;
  const Field& name = schema.choice("fit", fit, {"letterbox", "stretch"},
                                    "Whether an image keeps its shape, or fills the input");
  schema
      .field("short_side", short_side,
             "If not 0, images are scaled to this shorter side, as far as the size allows, and "
             "batches are grouped by shape")
      .between(0, 4096)
      .only_with(name, {"letterbox"});
  schema.field("padding", padding, "The red, green and blue of what no image covers")
      .between(0, 255);
}

void InputOptions::check(const Settings& settings) const {
  if (size && *size % multiple != 0 && short_side == 0) {
    const Setting* given = find_setting(settings, "input.size");
    throw InputError(
        "{}: input.size is {}, but must be a multiple of {}. Change it, or input.multiple.",
        given != nullptr ? given->origin : "The preset", *size, multiple);
  }
  if (padding.size() != 3)
    throw InputError("input.padding needs three levels: red, green and blue.");
  if (short_side > 0 && aspect.value_or(1) != 1)
    throw InputError("With input.short_side, input.aspect must be auto, or 1 for a square input.");
}

Canvas make_canvas(InputOptions& input, Task task, const Images& images) {
  constexpr int kClassifierSize = 224;
  const bool detects = task == Task::detection;
  Canvas canvas{{}, detects ? input.fit : Canvas::Fit::stretch};
  std::ranges::transform(input.padding, canvas.padding.begin(),
                         [](double level) { return std::lround(level); });
  const auto side = [&](double pixels) { return rounded_up_side(pixels, input.multiple); };
  if (input.short_side > 0) {
    const int size = settle(input.size, std::min(input.short_side * 5 / 3, 4096));
    const Size bounds{size, std::min(input.short_side, size)};
    canvas.bounds = bounds;
    canvas.size = {side(size), side(input.aspect ? size : bounds.height)};
    return canvas;
  }
  const int size =
      settle(input.size, side(detects ? suitable_detection_size(images) : kClassifierSize));
  const double aspect = settle(input.aspect, detects ? suitable_aspect(images) : 1);
  canvas.size = {side(size * std::min(aspect, 1.0)), side(size / std::max(aspect, 1.0))};
  return canvas;
}

}  // namespace boxwright
