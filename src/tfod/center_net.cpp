#include "core/format.h"
#include "tfod/translation.h"

namespace boxwright::tfod {
namespace {

Extractor extractor_of(const Node& node) {
  const std::map<std::string, std::string> backbones{{"hourglass_52", "hourglass52"},
                                                     {"hourglass_104", "hourglass104"},
                                                     {"resnet_v2_50", "resnetv2_50"},
                                                     {"resnet_v2_101", "resnetv2_101"},
                                                     {"resnet_v1_18_fpn", "resnet18"},
                                                     {"resnet_v1_34_fpn", "resnet34"},
                                                     {"resnet_v1_50_fpn", "resnet50_keras"},
                                                     {"resnet_v1_101_fpn", "resnet101_keras"},
                                                     {"mobilenet_v2", "mobilenetv2"},
                                                     {"mobilenet_v2_fpn", "mobilenetv2"},
                                                     {"mobilenet_v2_fpn_sep_conv", "mobilenetv2"}};
  const std::string type = node.text("type");
  if (!backbones.contains(type)) return extractor_named("", node);
  Extractor extractor{
      .backbone = backbones.at(type), .norm_epsilon = 1e-5, .norm_decay = 0.99, .l2 = 0};
  if (type.starts_with("resnet_v1")) extractor.mean = extractor_named("resnet50", node).mean;
  if (type.starts_with("resnet_v1")) extractor.deviation = {1, 1, 1};
  if (type.starts_with("mobilenet")) extractor.norm_epsilon = 1e-3;
  if (type.starts_with("hourglass"))
    extractor = {extractor.backbone, {0, 0, 0}, {1, 1, 1}, 1e-5, 0.1, 0};

  // The config's scaling comes first. Another order of the channels only renames the first weights.
  const auto by_channel = [&](const char* name, double otherwise) {
    std::vector<double> values = node.has(name) ? node.numbers(name) : std::vector(3, otherwise);
    if (values.size() != 3) node.refuse(name, "Give it three values.");
    if (node.flag("bgr_ordering")) std::ranges::reverse(values);
    return values;
  };
  const std::vector<double> means = by_channel("channel_means", 0);
  const std::vector<double> deviations = by_channel("channel_stds", 1);
  for (size_t i = 0; i < 3; ++i) {
    extractor.mean[i] = means[i] + deviations[i] * extractor.mean[i];
    extractor.deviation[i] *= deviations[i];
  }
  return extractor;
}

}  // namespace

void translate_center_net(Translation& out, const Node& model) {
  const Node node = model["feature_extractor"];
  translate_backbone(out, "centernet", extractor_of(node), node);
  if (node.text("type") == "hourglass_52") out.set("model.backbone.width", 0.5, node);
  translate_resizer(out, model);
  const bool has_separable_neck =
      node.text("type").ends_with("sep_conv") || node.flag("use_separable_conv");
  out.set("model.separable", model.flag("use_depthwise") || has_separable_neck, model);

  const Node centres = model["object_center_params"];
  const Node focal = centres["classification_loss.penalty_reduced_logistic_focal_loss"];
  focal.require("alpha", "2");
  focal.require("beta", "4");
  out.copy("model.class_weight", centres, "object_center_loss_weight");
  out.copy("model.spread_iou", centres, "min_box_overlap_iou");
  out.copy("model.max_detections", centres, "max_box_predictions");
  out.set("model.min_score", 0, centres);
  out.add(
      "train.initializers",
      formatted("constant value={} of=*class_head.output.bias", centres.text("heatmap_bias_init")),
      centres);

  const Node boxes = model["object_detection_task"];
  boxes["localization_loss"].pass_over({"l1_localization_loss"});
  const double weight = boxes.number("task_loss_weight");
  out.set("model.size_weight", weight * boxes.number("scale_loss_weight"), boxes,
          "scale_loss_weight");
  out.set("model.offset_weight", weight * boxes.number("offset_loss_weight"), boxes,
          "offset_loss_weight");
}

}  // namespace boxwright::tfod
