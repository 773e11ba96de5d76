#include <regex>

#include "core/format.h"
#include "tfod/translation.h"

namespace boxwright::tfod {
namespace {

struct Levels {
  int first = 0;
  int last = 0;
};

Levels levels_of(const Node& pyramid) {
  return {static_cast<int>(pyramid.number("min_level")),
          static_cast<int>(pyramid.number("max_level"))};
}

Levels translate_extra_layers(Translation& out, const Node& extractor) {
  const Node layers = extractor["conv_hyperparams"];
  const auto maps = static_cast<int>(extractor.number("num_layers"));
  out.set("model.neck.count", maps - 2, extractor, "num_layers");
  out.copy("model.neck.separable", extractor, "use_depthwise");
  layers.require("activation", "RELU_6");
  translate_norm(out, layers);
  if (maps > 2 && extractor.flag("use_depthwise"))
    leave_to_keras(out, layers, "neck.?.1.conv.weight");
  if (maps > 2) translate_weights(out, layers, "neck.*");
  return {kCoarsestLevel - 1, kCoarsestLevel + maps - 2};
}

Levels translate_bifpn(Translation& out, const Node& extractor) {
  const Node layers = extractor["conv_hyperparams"];
  const Node neck = extractor["bifpn"];
  const bool sums = neck.text("combine_method") == "sum";
  if (!sums) neck.require("combine_method", "fast_attention");
  neck.require("min_level", "3");
  layers.require("activation", "SWISH");
  out.copy("model.neck.last_level", neck, "max_level");
  out.copy("model.neck.width", neck, "num_filters");
  out.copy("model.neck.depth", neck, "num_iterations");
  out.set("model.neck.fusion", sums ? "sum" : "weighted", neck);
  translate_norm(out, layers);
  translate_weights(out, layers, "neck.*");
  return levels_of(neck);
}

Levels translate_extractor(Translation& out, const Node& model) {
  const Node node = model["feature_extractor"];
  const std::string type = node.text("type");
  static const std::regex form(
      "ssd_(mobilenet_v.|[a-z]+\\d+|[-a-z_]+\\d)(?:_v1)?(_fpn|_bifpn)?(?:_keras)?");
  std::smatch parts;
  const bool is_known = type.size() < 100 && std::regex_match(type, parts, form);
  const Extractor extractor = extractor_named(is_known ? parts[1].str() : "", node);
  const bool is_efficient = extractor.backbone.starts_with("efficientnet");
  if (is_efficient != (parts[2] == "_bifpn")) extractor_named("", node);
  if (node.number("min_depth") > 16) node.require("min_depth", "16");

  const bool overrides = !is_efficient && node.flag("override_base_feature_extractor_hyperparams");
  const bool has_pyramid = parts[2] == "_fpn";
  if (is_efficient) {  // Its own code decides which layers are penalised.
    add_penalty(out, node, "backbone.*.conv_dw.weight", 0);
    add_penalty(out, node, "backbone.*.se.*.bias", extractor.l2);
  }
  translate_backbone(out, is_efficient ? "efficientdet" : (has_pyramid ? "ssd_fpnlite" : "ssd"),
                     extractor, node,
                     overrides ? std::optional(node["conv_hyperparams"]) : std::nullopt);
  translate_resizer(out, model, extractor.mean);
  if (is_efficient) return translate_bifpn(out, node);
  if (!has_pyramid) return translate_extra_layers(out, node);
  out.set("model.neck.wide", extractor.backbone == "mobilenetv2", node);
  translate_pyramid(out, node,
                    extractor.backbone.starts_with("mobilenet") && node.flag("use_depthwise"));
  return levels_of(node["fpn"]);
}

// All the layers after the backbone have one kind of normalisation.
void require_same_norm(const Node& layers, const Node& model) {
  const Node norm = norm_of(model["feature_extractor.conv_hyperparams"]);
  for (const char* name : {"decay", "epsilon"}) norm_of(layers).require(name, norm.text(name));
}

void translate_own_heads(Translation& out, const Node& predictor, const Node& model) {
  const Node layers = predictor["conv_hyperparams"];
  const bool is_lite = predictor.flag("use_depthwise");
  if (is_lite || predictor.text("kernel_size") != "1") predictor.require("kernel_size", "3");
  if (predictor.number("max_depth") + predictor.number("min_depth") > 0)
    predictor.require("num_layers_before_predictor", "0");
  predictor.pass_over({"num_layers_before_predictor"});
  out.set("model.head.shared", false, predictor);
  out.set("model.head.depth", 0, predictor);
  out.set("model.head.output",
          is_lite ? "lite" : (predictor.text("kernel_size") == "1" ? "pointwise" : "full"),
          predictor);
  if (is_lite) {
    layers.require("activation", "RELU_6");
    require_same_norm(layers, model);
    leave_to_keras(out, layers, "*_head.*.spatial.conv.weight");
  } else {
    layers.pass_over({"activation", "batch_norm", "sync_batch_norm"});
  }
}

void translate_shared_heads(Translation& out, const Node& predictor, const Node& model) {
  const Node layers = predictor["conv_hyperparams"];
  const bool is_separable = predictor.flag("use_depthwise");
  const bool has_tower = predictor.number("num_layers_before_predictor") > 0;
  out.set("model.head.shared", true, predictor);
  out.copy("model.head.depth", predictor, "num_layers_before_predictor");
  out.set("model.head.output", is_separable ? "separable" : "full", predictor);
  if (is_separable && !predictor.flag("apply_conv_hyperparams_to_heads")) {
    leave_to_keras(out, layers, "*_head.spatial.weight");
    leave_to_keras(out, layers, "*_head.output.weight");
  }
  if (!has_tower) {
    predictor.pass_over({"depth", "share_prediction_tower"});
    layers.pass_over({"activation", "batch_norm", "sync_batch_norm"});
    return;
  }
  if (const Setting* width = find_setting(out.settings, "model.neck.width"))
    predictor.require("depth", width->value);
  out.set("model.head.separable", is_separable, predictor);
  out.copy("model.head.one_tower", predictor, "share_prediction_tower");
  out.set("model.head.norm", layers.has_kind(), layers);
  out.set("model.head.activation", activation_of(layers), layers);
  if (layers.has_kind()) require_same_norm(layers, model);
  if (is_separable && !predictor.flag("apply_conv_hyperparams_pointwise"))
    leave_to_keras(out, layers, "*head.tower.*.conv.weight");
}

void translate_heads(Translation& out, const Node& model) {
  const Node predictor = model["box_predictor.*"];
  const std::string kind = model["box_predictor"].kind();
  if (kind == "mask_rcnn_box_predictor")
    model["box_predictor"].refuse(kind, "Use convolutional_box_predictor.");
  (kind == "convolutional_box_predictor" ? translate_own_heads : translate_shared_heads)(
      out, predictor, model);
  refuse_dropout(predictor);
  out.add("train.initializers",
          formatted("constant value={} of=class_head*.output.bias",
                    predictor.text("class_prediction_bias_init")),
          predictor);
  translate_weights(out, predictor["conv_hyperparams"], "*head.*");
}

void translate_class_loss(Translation& out, const Node& model) {
  const Node loss = model["loss.classification_loss"];
  const Node values = loss["*"];
  const std::string kind = loss.kind();
  double weight = model.number("loss.classification_weight");
  if (kind == "weighted_softmax") {
    model.require("add_background_class", "true");
    out.set("model.loss.class", "softmax", loss);
  } else if (kind.starts_with("weighted_sigmoid")) {
    const bool is_focal = kind.ends_with("focal");
    const bool has_alpha = is_focal && values.has("alpha");
    const char* background = model.flag("encode_background_as_zeros") ? "idle" : "learnt";
    if (!model.flag("add_background_class")) model.require("encode_background_as_zeros", "true");
    out.set("model.loss.class", "focal", loss);
    out.set("model.loss.background", model.flag("add_background_class") ? background : "none",
            model);
    out.set("model.loss.gamma", is_focal ? values.number("gamma") : 0, values, "gamma");
    // Without alpha, both sides count in full.
    out.set("model.loss.alpha", has_alpha ? values.number("alpha") : 0.5, values, "alpha");
    weight *= has_alpha ? 1 : 2;
  } else {
    loss.refuse(kind, "Use weighted_sigmoid_focal.");
  }
  out.set("model.loss.class_weight", weight, model, "loss.classification_weight");
  translate_suppression(out, model["post_processing"],
                        kind == "weighted_softmax" ? "SOFTMAX" : "SIGMOID");
}

void translate_box_loss(Translation& out, const Node& model) {
  const Node loss = model["loss.localization_loss"];
  const Node scales = model["box_coder.faster_rcnn_box_coder"];
  scales.require("x_scale", scales.text("y_scale"));
  scales.require("width_scale", scales.text("height_scale"));
  out.copy("model.coder.centre_scale", scales, "y_scale");
  out.copy("model.coder.side_scale", scales, "height_scale");
  const bool is_huber = loss["*"].path().ends_with("weighted_smooth_l1");
  out.set("model.loss.box", is_huber ? "huber" : "l1", loss);
  if (is_huber) out.copy("model.loss.huber_delta", loss, "weighted_smooth_l1.delta");
  out.set("model.loss.box_weight",
          model.number("loss.localization_weight") /
              (model.flag("normalize_loc_loss_by_codesize") ? 4 : 1),
          model, "loss.localization_weight");
}

void translate_matching(Translation& out, const Node& model) {
  const Node matcher = model["matcher.argmax_matcher"];
  model.pass_over({"similarity_calculator"});  // The schema has only the IoU.
  out.copy("model.loss.match_iou", matcher, "matched_threshold");
  out.copy("model.loss.background_iou", matcher, "unmatched_threshold");
  out.set("model.loss.best_anchor", matcher.flag("force_match_for_each_row") ? "take" : "none",
          matcher);
  out.set("model.loss.divisor", model.flag("normalize_loss_by_num_matches") ? "batch" : "none",
          model);
  out.set("model.loss.negatives_per_match", 0, model);
  if (!model["loss"].has("hard_example_miner")) return;
  constexpr double kAll = 1e6;
  const Node miner = model["loss.hard_example_miner"];
  const double count = miner.number("num_hard_examples");
  miner.require("loss_type", "CLASSIFICATION");
  out.set("model.loss.hard_examples", count > 0 ? count : kAll, miner, "num_hard_examples");
  out.copy("model.loss.hard_example_iou", miner, "iou_threshold");
  out.copy("model.loss.negatives_per_match", miner, "max_negatives_per_positive");
  if (miner.number("max_negatives_per_positive") > 0)
    out.copy("model.loss.least_negatives", miner, "min_negatives_per_image");
}

}  // namespace

void translate_ssd(Translation& out, const Node& model) {
  const Levels levels = translate_extractor(out, model);
  translate_anchors(out, model["anchor_generator"], "model.anchors", levels.first, levels.last);
  translate_heads(out, model);
  translate_class_loss(out, model);
  translate_box_loss(out, model);
  translate_matching(out, model);
  out.set("model.clip_after_nms", true, model);
  if (model.flag("freeze_batchnorm")) out.add("train.freeze", "*.running_mean", model);
}

}  // namespace boxwright::tfod
