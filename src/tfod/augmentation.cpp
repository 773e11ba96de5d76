#include "core/format.h"
#include "tfod/translation.h"

namespace boxwright::tfod {
namespace {

std::string crop_step(const Node& crop) {
  return formatted(
      "crop chance={:.9g} low={} high={} min_aspect={} max_aspect={} covered={} overlap={}",
      1 - crop.number("random_coef"), crop.text("min_area"), crop.text("max_area"),
      crop.text("min_aspect_ratio"), crop.text("max_aspect_ratio"), crop.text("min_object_covered"),
      crop.text("overlap_thresh"));
}

std::string ssd_crop_step(const Node& node) {
  std::string step;
  const auto add = [&](const std::string& choice) { step += (step.empty() ? "" : " | ") + choice; };
  for (const Node& crop : node.all("operations")) add(crop_step(crop));
  if (!step.empty()) return step;
  for (const double share : {0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0})
    add(formatted(
        "crop chance=0.85 low=0.1 high=1 min_aspect=0.5 max_aspect=2 covered={0} overlap={0}",
        share));
  return step;
}

std::string pad_step(const Node& pad) {
  const std::vector<double> colour = pad.numbers("pad_color");
  if (!colour.empty() && colour != std::vector<double>(3))
    pad.refuse("pad_color", "Set it to [0, 0, 0], or remove it for the image's mean.");
  return formatted("pad width={} height={} black={}", pad.text("max_width_padding"),
                   pad.text("max_height_padding"), !colour.empty());
}

std::string step_for(const std::string& kind, const Node& node) {
  const std::string last_word = kind.substr(kind.rfind('_') + 1);
  const auto range = [&](const std::string& name, const char* low, const char* high) {
    return formatted("{} low={} high={}", name, node.text(low), node.text(high));
  };
  if (last_word == "brightness" || last_word == "hue")
    return formatted("{0} low=-{1} high={1}", last_word, node.text("max_delta"));
  if (last_word == "contrast" || last_word == "saturation")
    return range(last_word, "min_delta", "max_delta");
  if (kind == "random_rgb_to_gray") return "grey chance=" + node.text("probability");
  if (kind == "random_crop_image") return crop_step(node);
  if (kind == "ssd_random_crop") return ssd_crop_step(node);
  if (kind == "random_absolute_pad_image") return pad_step(node);
  if (kind == "random_square_crop_by_scale") {
    return formatted("{} sizes={} border={}", range("square_crop", "scale_min", "scale_max"),
                     node.text("num_scales"), node.text("max_border"));
  }
  node.pass_over({"output_size"});  // The resizer has the last word on the size.
  return range("scale_and_pad", "scale_min", "scale_max");
}

}  // namespace

void translate_augmentation(Translation& out) {
  const Node config = out.root["train_config"];
  out.set("augment.framing", "steps", config);
  for (const char* name : {"mosaic", "flip", "brightness", "saturation", "hue"})
    out.set(formatted("augment.{}", name), 0, config);
  const std::map<std::string, std::string> turns{{"random_horizontal_flip", "augment.flip"},
                                                 {"random_vertical_flip", "augment.vertical_flip"},
                                                 {"random_rotation90", "augment.quarter_turn"}};
  for (const Node& option : config.all("data_augmentation_options")) {
    const std::string kind = option.kind();
    const Node node = option["*"];
    if (turns.contains(kind)) {
      out.copy(turns.at(kind), node, "probability");
    } else if (kind == "random_jpeg_quality") {
      const double chance = 1 - node.number("random_coef");
      const double lowest = std::max(node.number("min_jpeg_quality"), 1.0);
      out.set("augment.jpeg", chance, node, "random_coef");
      if (chance > 0) out.set("augment.jpeg_low", lowest, node, "min_jpeg_quality");
    } else {
      out.add("augment.steps", step_for(kind, node), node);
    }
  }
}

}  // namespace boxwright::tfod
