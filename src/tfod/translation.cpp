#include "tfod/translation.h"

#include "core/format.h"
#include "core/text.h"

namespace boxwright::tfod {
namespace {

std::string list_of(const std::array<double, 3>& values) {
  return formatted("{}, {}, {}", values[0], values[1], values[2]);
}

void translate_initializer(Translation& out, const Node& initializer, const std::string& pattern) {
  if (!initializer.has_kind()) return;
  const Node values = initializer["*"];
  const std::string kind = initializer.kind();
  std::string clause;
  if (kind == "variance_scaling_initializer") {
    constexpr double kTruncatedDeviation = 0.879625661;  // It makes up for this.
    const std::map<std::string, std::string> fans{
        {"FAN_IN", "in"}, {"FAN_OUT", "out"}, {"FAN_AVG", "mean"}};
    const bool is_uniform = values.flag("uniform");
    clause = formatted("{} value={:.9g} fan={}", is_uniform ? "uniform" : "truncated",
                       std::sqrt(values.number("factor")) / (is_uniform ? 1 : kTruncatedDeviation),
                       fans.at(values.text("mode")));
  } else {
    clause = formatted("{} value={}", kind.starts_with("truncated") ? "truncated" : "normal",
                       values.text("stddev"));
  }
  out.add("train.initializers", formatted("{} of={}", clause, pattern), initializer);
}

double penalty_of(const Node& layers) {
  const Node regularizer = layers["regularizer"];
  return regularizer.has("l2_regularizer") ? regularizer.number("l2_regularizer.weight") : 0;
}

double momentum_for(double decay) { return rounded(1 - decay, 9); }

}  // namespace

void Translation::add(const std::string& key, const std::string& item, const Node& node) {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  if (found == settings.end()) {
    set(key, item, node);
  } else {
    found->value += '\n' + item;
  }
}

Extractor extractor_named(const std::string& name, const Node& node) {
  if (name == "mobilenet_v1" || name == "mobilenet_v2")
    return {"mobilenetv" + name.substr(name.size() - 1)};
  if (name == "inception_v2" || name == "inception_resnet_v2") return {name};
  if (name == "resnet50" || name == "resnet101" || name == "resnet152")
    return {name + "_keras", {123.68, 116.779, 103.939}, {1, 1, 1}, 1e-5, 0.997, 2e-4};
  if (matches(name, "efficientnet-b[0-7]")) {
    const BackboneOptions imagenet;
    return {"efficientnet_b" + name.substr(name.size() - 1),
            imagenet.mean(),
            imagenet.deviation(),
            1e-3,
            0.99,
            1e-5};
  }
  node.refuse("type", "docs/tfod.md lists the feature extractors.");
}

void translate_backbone(Translation& out, const std::string& family, const Extractor& extractor,
                        const Node& node, const std::optional<Node>& layers) {
  const std::string& name = extractor.backbone;
  const std::string backbone = out.is_tensorflows ? name : name.substr(0, name.rfind("_keras"));
  out.set("model.name",
          family == "efficientdet" ? family + "_d" + name.back() : family + '_' + backbone, node,
          "type");
  if (layers) {
    translate_weights(out, *layers, "backbone.*");
  } else {
    add_penalty(out, node, "backbone.*", extractor.l2);
  }
  const std::optional<Node> norm = layers ? std::optional(norm_of(*layers)) : std::nullopt;
  const std::string activation = layers ? activation_of(*layers) : "own";
  const double epsilon = norm ? norm->number("epsilon") : extractor.norm_epsilon;
  out.set("model.backbone.norm_momentum",
          momentum_for(norm ? norm->number("decay") : extractor.norm_decay), node);
  if (!out.is_tensorflows) return;
  out.set("model.padding", "same", node);
  out.set("model.backbone.pixels", "given", node);
  out.set("model.backbone.mean", list_of(extractor.mean), node);
  out.set("model.backbone.deviation", list_of(extractor.deviation), node);
  out.set("model.backbone.norm_epsilon", epsilon, node);
  out.set("model.backbone.activation", activation, node);
}

void translate_resizer(Translation& out, const Node& model, std::array<double, 3> padding) {
  const Node resizer = model["image_resizer.*"];
  out.set("input.multiple", 1, resizer);
  if (model["image_resizer"].kind() == "fixed_shape_resizer") {
    const double width = resizer.number("width");
    const double height = resizer.number("height");
    out.set("input.fit", "stretch", resizer);
    out.set("input.size", std::max(width, height), resizer, width > height ? "width" : "height");
    out.set("input.aspect", width / height, resizer, "width");
    return;
  }
  const bool is_square = resizer.flag("pad_to_max_dimension");
  out.copy("input.size", resizer, "max_dimension");
  if (resizer.number("min_dimension") < resizer.number("max_dimension") || !is_square)
    out.copy("input.short_side", resizer, "min_dimension");
  if (is_square) out.set("input.aspect", 1, resizer);
  out.set("input.padding", list_of(padding), resizer);
  // SSD pads after it has scaled the pixels, so that its values would not be levels.
  if (!model.path().ends_with("ssd") && resizer.has("per_channel_pad_value"))
    out.copy("input.padding", resizer, "per_channel_pad_value");
}

void add_penalty(Translation& out, const Node& node, const std::string& pattern, double weight) {
  if (out.root.flag("train_config.add_regularization_loss"))
    out.add("optimizer.l2_groups", formatted("{}={}", pattern, weight), node);
}

void translate_weights(Translation& out, const Node& layers, const std::string& pattern) {
  // Keras layers heed neither of the first two, and a bias before a normalisation changes nothing.
  layers.pass_over({"op", "regularize_depthwise", "force_use_bias"});
  add_penalty(out, layers, pattern, penalty_of(layers));
  translate_initializer(out, layers["initializer"], pattern);
}

void leave_to_keras(Translation& out, const Node& layers, const std::string& pattern) {
  add_penalty(out, layers, pattern, 0);
  out.add("train.initializers", "uniform fan=mean of=" + pattern, layers);
}

Node norm_of(const Node& layers) {
  Node norm = layers["*"];
  norm.require("scale", "true");
  return norm;
}

void translate_norm(Translation& out, const Node& layers) {
  out.set("model.norm_momentum", momentum_for(norm_of(layers).number("decay")), layers);
  out.copy("model.norm_epsilon", norm_of(layers), "epsilon");
}

std::string activation_of(const Node& layers) {
  const std::map<std::string, std::string> names{
      {"NONE", "none"}, {"RELU", "relu"}, {"RELU_6", "relu6"}, {"SWISH", "silu"}};
  return names.at(layers.text("activation"));
}

void translate_anchors(Translation& out, const Node& generator, const std::string& group,
                       int first_level, int last_level) {
  const Node anchors = generator["*"];
  const std::string kind = generator.kind();
  out.set(group + ".kind", kind.substr(0, kind.find('_')), generator);
  out.set(group + ".convention", "tensorflow", generator);
  out.copy(group + ".ratios", anchors, "aspect_ratios");
  if (kind == "multiscale_anchor_generator") {
    anchors.require("min_level", std::to_string(first_level));
    anchors.require("max_level", std::to_string(last_level));
    anchors.require("normalize_coordinates", group == "model.anchors" ? "true" : "false");
    out.copy(group + ".scale", anchors, "anchor_scale");
    out.copy(group + ".per_octave", anchors, "scales_per_octave");
  } else if (kind == "ssd_anchor_generator") {
    anchors.require("num_layers", std::to_string(last_level - first_level + 1));
    out.copy(group + ".first_share", anchors, "min_scale");
    out.copy(group + ".last_share", anchors, "max_scale");
    out.copy(group + ".reduce_first", anchors, "reduce_boxes_in_lowest_layer");
  } else {
    if (last_level > first_level)
      generator.refuse(kind, "This extractor has several maps, and needs another generator.");
    anchors.require("width", anchors.text("height"));
    if (!anchors.has("scales")) anchors.refuse("scales", "Give it at least one.");
    for (const double scale : anchors.numbers("scales"))
      out.add(group + ".sizes", formatted("{}", scale * anchors.number("height")), anchors);
  }
}

void translate_pyramid(Translation& out, const Node& extractor, bool is_separable) {
  const Node layers = extractor["conv_hyperparams"];
  out.copy("model.neck.first_level", extractor, "fpn.min_level");
  out.copy("model.neck.last_level", extractor, "fpn.max_level");
  out.copy("model.neck.width", extractor, "fpn.additional_layer_depth");
  out.set("model.neck.passes_smoothed", true, extractor);
  out.set("model.neck.separable", is_separable, extractor);
  out.set("model.neck.norm", true, layers);
  out.set("model.neck.activation", activation_of(layers), layers);
  translate_norm(out, layers);
  if (is_separable) leave_to_keras(out, layers, "neck.*.conv.weight");
  translate_weights(out, layers, "neck.*");
}

void translate_suppression(Translation& out, const Node& processing, std::string_view converter) {
  const Node rule = processing["batch_non_max_suppression"];
  processing.require("score_converter", converter);
  out.copy("model.min_score", rule, "score_threshold");
  out.copy("model.max_detections", rule, "max_total_detections");
  const bool limits_classes =
      rule.number("max_detections_per_class") < rule.number("max_total_detections");
  if (const double sigma = rule.number("soft_nms_sigma"); sigma > 0) {
    if (limits_classes) rule.require("max_detections_per_class", rule.text("max_total_detections"));
    rule.pass_over({"iou_threshold"});  // TensorFlow's soft NMS does not use it either.
    out.set("model.nms", "soft", rule);
    out.set("model.nms_softness", 2 * sigma, rule, "soft_nms_sigma");
  } else {
    out.copy("model.nms_iou", rule, "iou_threshold");
    if (limits_classes) out.copy("model.nms_per_class", rule, "max_detections_per_class");
  }
}

void refuse_dropout(const Node& predictor) {
  predictor.pass_over({"use_dropout"});
  if (predictor.number("dropout_keep_probability") < 1) predictor.require("use_dropout", "false");
}

}  // namespace boxwright::tfod
