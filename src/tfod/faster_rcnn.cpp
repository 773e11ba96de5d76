#include <regex>

#include "core/format.h"
#include "tfod/translation.h"

namespace boxwright::tfod {
namespace {

void translate_rcnn_extractor(Translation& out, const Node& model, bool has_masks) {
  const Node node = model["feature_extractor"];
  const std::string type = node.text("type");
  static const std::regex form("faster_rcnn_(.*?)(_fpn)?(?:_keras)?");
  std::smatch parts;
  const bool is_known = type.size() < 100 && std::regex_match(type, parts, form);
  const Extractor extractor = extractor_named(is_known ? parts[1].str() : "", node);
  const bool has_pyramid = parts[2].matched;
  const bool overrides = has_pyramid && node.flag("override_base_feature_extractor_hyperparams");
  translate_backbone(
      out, std::string(has_masks ? "mask_rcnn" : "faster_rcnn") + (has_pyramid ? "" : "_c4"),
      extractor, node, overrides ? std::optional(node["conv_hyperparams"]) : std::nullopt);
  if (!node.flag("batch_norm_trainable")) out.add("train.freeze", "backbone.*.running_mean", node);
  translate_resizer(out, model);
  const Node anchors = model["first_stage_anchor_generator"];
  constexpr const char* kGroup = "model.proposals.anchors";
  if (!has_pyramid) {
    translate_anchors(out, anchors, kGroup, kCoarsestLevel - 1, kCoarsestLevel - 1);
    return;
  }
  translate_pyramid(out, node, /*is_separable=*/false);
  out.copy("input.multiple", node, "pad_to_multiple");
  translate_anchors(out, anchors, kGroup, static_cast<int>(node.number("fpn.min_level")),
                    static_cast<int>(node.number("fpn.max_level")));
}

// Its layers have ReLU and no normalisation.
void translate_plain_layers(Translation& out, const Node& layers, const std::string& pattern) {
  layers.require("activation", "RELU");
  translate_weights(out, layers, pattern);
}

void translate_rcnn_box_loss(Translation& out, const std::string& group, const Node& model,
                             const char* weight) {
  out.set(group + ".coder.centre_scale", 10, model);
  out.set(group + ".coder.side_scale", 5, model);
  out.set(group + ".huber_delta", 1, model);
  out.copy(group + ".box_weight", model, weight);
}

void translate_first_stage(Translation& out, const Node& model) {
  constexpr int kEveryAnchor = 100000;
  const auto copy = [&](const char* key, const char* field) {
    out.copy(formatted("model.proposals.{}", key), model, formatted("first_stage_{}", field));
  };
  copy("width", "box_predictor_depth");
  copy("samples", "minibatch_size");
  copy("positive_share", "positive_balance_fraction");
  copy("class_weight", "objectness_loss_weight");
  copy("nms_iou", "nms_iou_threshold");
  copy("count", "max_proposals");
  copy("training_count", "max_proposals");
  out.set("model.proposals.candidates", kEveryAnchor, model);
  out.set("model.proposals.training_candidates", kEveryAnchor, model);
  out.set("model.proposals.border", model.flag("clip_anchors_to_image") ? "clip" : "drop", model);
  translate_rcnn_box_loss(out, "model.proposals", model, "first_stage_localization_loss_weight");
  translate_plain_layers(out, model["first_stage_box_predictor_conv_hyperparams"], "proposer.*");
}

void translate_second_stage(Translation& out, const Node& model, const Node& predictor) {
  model.require("maxpool_stride", model.text("maxpool_kernel_size"));
  out.set("model.crops.samples", 1, model);
  out.copy("model.regions.side", model, "initial_crop_size");
  out.copy("model.regions.pool", model, "maxpool_kernel_size");
  out.copy("model.regions.samples", model, "second_stage_batch_size");
  out.copy("model.regions.positive_share", model, "second_stage_balance_fraction");
  out.copy("model.regions.class_weight", model, "second_stage_classification_loss_weight");
  out.set("model.regions.box_by_class", !predictor.flag("share_box_across_classes"), predictor);
  translate_rcnn_box_loss(out, "model.regions", model, "second_stage_localization_loss_weight");
  refuse_dropout(predictor);
  translate_plain_layers(out, predictor["fc_hyperparams"], "box_head.*");
  translate_suppression(out, model["second_stage_post_processing"], "SOFTMAX");
}

void translate_masks(Translation& out, const Node& model, const Node& predictor) {
  predictor.require("mask_width", predictor.text("mask_height"));
  double width = predictor.number("mask_prediction_conv_depth");
  if (width == 0) {
    // The API's rule: a power of two between the channels of a region's features and the classes.
    const double channels =
        model.text("feature_extractor.type").find("inception_resnet") != std::string::npos ? 1536
                                                                                           : 2048;
    width = std::max(
        std::exp2(
            std::round((2 * std::log2(channels) + 3 * std::log2(model.number("num_classes"))) / 5)),
        8.0);
  }
  out.copy("model.mask.side", predictor, "mask_height");
  out.set("model.mask.doubles", false, predictor);
  out.set("model.mask.width", width, predictor, "mask_prediction_conv_depth");
  // The API counts the last layer too.
  out.set("model.mask.depth", predictor.number("mask_prediction_num_conv_layers") - 1, predictor,
          "mask_prediction_num_conv_layers");
  out.copy("model.mask.weight", model, "second_stage_mask_prediction_loss_weight");
  translate_plain_layers(out, predictor["conv_hyperparams"], "mask_head.*");
}

}  // namespace

void translate_faster_rcnn(Translation& out, const Node& model) {
  const Node predictor = model["second_stage_box_predictor.mask_rcnn_box_predictor"];
  const bool has_masks = predictor.flag("predict_instance_masks");
  model.require("number_of_stages", has_masks ? "3" : "2");
  translate_rcnn_extractor(out, model, has_masks);
  translate_first_stage(out, model);
  translate_second_stage(out, model, predictor);
  if (has_masks) translate_masks(out, model, predictor);
}

}  // namespace boxwright::tfod
