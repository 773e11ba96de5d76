#include "weights/foreign.h"

#include <regex>
#include "core/format.h"
#include "core/text.h"
#include "models/presets.h"

namespace boxwright {
namespace {

using Tensors = std::map<std::string, at::Tensor>;
using Renamings = std::vector<std::pair<std::string, std::string>>;

constexpr int64_t kAnchorsPerCell = 9;

// Each renaming replaces the start of a name, in turn.
Tensors renamed(const Tensors& tensors, const Renamings& renamings) {
  constexpr size_t kLongestName = 200;  // std::regex recurses on each character.
  std::vector<std::regex> patterns;
  patterns.reserve(renamings.size());
  for (const auto& [from, to] : renamings) patterns.emplace_back('^' + from);
  Tensors result;
  for (const auto& [given, tensor] : tensors) {
    if (given.ends_with("num_batches_tracked") || given == "anchors.boxes") continue;
    std::string name = given.substr(0, kLongestName);
    for (size_t i = 0; i < patterns.size(); ++i)
      name = std::regex_replace(name, patterns[i], renamings[i].second);
    // A head's last 1x1 layer is a linear one here.
    const bool is_linear =
        name.ends_with("output.weight") && tensor.dim() == 4 && tensor.size(2) == 1;
    result[name] = is_linear ? tensor.flatten(1) : tensor;
  }
  return result;
}

Settings settings_of_preset(const std::string& name) {
  return ModelOptions({{"model.name", name}}, Task::detection).settings();
}

int64_t rows_of(const Tensors& tensors, const std::string& name) {
  const auto found = tensors.find(name);
  return found != tensors.end() && found->second.dim() > 0 ? found->second.size(0) : 0;
}

// The first release's weights were trained with no epsilon, and some variances are nearly 0.
void make_up_for_epsilon(Tensors& tensors) {
  for (const auto& [name, variance] : tensors) {
    if (!name.ends_with(".running_var")) continue;
    const auto scale = tensors.find(name.substr(0, name.rfind('.')) + ".weight");
    if (scale != tensors.end() && scale->second.sizes() == variance.sizes())
      scale->second = scale->second * ((variance + 1e-5) / variance.clamp_min(1e-30)).sqrt();
  }
}

// What torchvision's detectors on a ResNet with a pyramid have in common.
Tensors renamed_with_pyramid(const Tensors& given, Renamings renamings) {
  renamings.insert(renamings.end(),
                   {{"backbone.body", "backbone"},
                    {R"(backbone.fpn.inner_blocks.(\d)(\.0)?)", "neck.lateral.$1"},
                    {R"(backbone.fpn.layer_blocks.(\d)(\.0)?)", "neck.output.$1.conv"}});
  Tensors tensors = renamed(given, renamings);
  if (given.contains("backbone.fpn.inner_blocks.0.weight")) make_up_for_epsilon(tensors);
  return tensors;
}

std::string resnet_in(const Tensors& tensors) {
  const auto has = [&](const char* layer) {
    return tensors.contains(formatted("backbone.{}.weight", layer));
  };
  if (!has("layer1.0.conv3")) return has("layer3.5.conv1") ? "resnet34" : "resnet18";
  if (has("layer3.35.conv1")) return "resnet152";
  return has("layer3.22.conv1") ? "resnet101" : "resnet50";
}

ForeignModel retinanet(const Tensors& given) {
  const Tensors tensors =
      renamed_with_pyramid(given, {{"backbone.fpn.extra_blocks.p6", "neck.extra.0.conv"},
                                   {"backbone.fpn.extra_blocks.p7", "neck.extra.1.conv"},
                                   {"head.classification_head", "class_head"},
                                   {"head.regression_head", "box_head"},
                                   {R"((\w+_head).(cls_logits|bbox_reg))", "$1.output"},
                                   {R"((\w+_head).conv.(\d)\.0)", "$1.tower.$2.conv"},
                                   // The first release counted the activations too.
                                   {R"((\w+_head).conv.0)", "$1.tower.0.conv"},
                                   {R"((\w+_head).conv.2)", "$1.tower.1.conv"},
                                   {R"((\w+_head).conv.4)", "$1.tower.2.conv"},
                                   {R"((\w+_head).conv.6)", "$1.tower.3.conv"}});
  return {"torchvision's RetinaNet",
          {{"model.name", "retinanet_" + resnet_in(tensors)}, {"model.anchors.scale", "4"}},
          numbered_classes(0, rows_of(tensors, "class_head.output.bias") / kAnchorsPerCell),
          {tensors}};
}

// A tensor of an unforeseen shape is left as it is, for loading to report.
void rearrange_rcnn(Tensors& tensors) {
  const auto change = [&](const std::string& name, const auto& how) {
    try {
      tensors.at(name) = how(tensors.at(name));
    } catch (const std::exception&) {
      return;
    }
  };
  for (const std::string kind : {"weight", "bias"}) {
    // One layer gives each anchor its code, and then its logit.
    change("proposer.output." + kind, [&](const at::Tensor& codes) {
      const at::Tensor logits =
          tensors.at("proposer.logits." + kind).reshape({codes.size(0) / 4, 1, -1});
      tensors.erase("proposer.logits." + kind);
      return at::cat({codes.reshape({logits.size(0), 4, -1}), logits}, 1).flatten(0, 1).squeeze(1);
    });
    // The background has no box and no mask here.
    change("box_head.0.box." + kind, [](const at::Tensor& rows) { return rows.slice(0, 4); });
    change("mask_head.class." + kind,
           [](const at::Tensor& rows) { return rows.slice(0, 1).squeeze(-1).squeeze(-1); });
  }
  change("box_head.0.hidden.0.weight", [](const at::Tensor& weight) {
    return weight.unflatten(1, {-1, 7, 7}).permute({0, 2, 3, 1}).flatten(1);
  });
  change("mask_head.quarters.weight", [](const at::Tensor& weight) {
    return weight.permute({2, 3, 1, 0}).reshape({-1, weight.size(0), 1, 1});
  });
}

ForeignModel rcnn(const Tensors& given) {
  Tensors tensors = renamed_with_pyramid(
      given, {{R"(rpn.head.conv(\.0\.0)?)", "proposer.conv"},
              {"rpn.head.cls_logits", "proposer.logits"},
              {"rpn.head.bbox_pred", "proposer.output"},
              {"roi_heads.box_head.fc6", "box_head.0.hidden.0"},
              {"roi_heads.box_head.fc7", "box_head.0.hidden.1"},
              {"roi_heads.box_predictor.cls_score", "box_head.0.class"},
              {"roi_heads.box_predictor.bbox_pred", "box_head.0.box"},
              {R"(roi_heads.mask_head.(\d)\.0)", "mask_head.tower.$1"},
              // The first release's names.
              {"roi_heads.mask_head.mask_fcn1", "mask_head.tower.0"},
              {"roi_heads.mask_head.mask_fcn2", "mask_head.tower.1"},
              {"roi_heads.mask_head.mask_fcn3", "mask_head.tower.2"},
              {"roi_heads.mask_head.mask_fcn4", "mask_head.tower.3"},
              {"roi_heads.mask_predictor.conv5_mask", "mask_head.quarters"},
              {"roi_heads.mask_predictor.mask_fcn_logits", "mask_head.class"}});
  rearrange_rcnn(tensors);
  const bool has_masks = tensors.contains("mask_head.class.bias");
  const std::string family = has_masks ? "mask_rcnn_" : "faster_rcnn_";
  // The presets on small backbones have smaller heads than these.
  Settings settings = settings_of_preset(family + "resnet50");
  settings.insert(settings.end(), {{"model.name", family + resnet_in(tensors)},
                                   {"model.proposals.anchors.scale", "8"},
                                   {"model.proposals.count", "1000"},
                                   {"model.crops.aligned", "false"},
                                   {"model.min_score", "0.05"}});
  return {has_masks ? "torchvision's Mask R-CNN" : "torchvision's Faster R-CNN",
          settings,
          numbered_classes(1, rows_of(tensors, "box_head.0.class.bias") - 1),
          {tensors}};
}

// torchvision numbers the blocks straight through, and cuts one in two for SSD's first map.
Renamings mobilenet_v3_renamings() {
  Renamings all{{R"(backbone.features.0.0\.0)", "backbone.conv_stem"},
                {R"(backbone.features.0.0\.1)", "backbone.bn1"},
                {R"(backbone.features.0.13\.)", "backbone.features.0.13.block.0."},
                {R"(backbone.features.1.0\.)", "backbone.features.0.13.block."},
                {R"(backbone.features.1.1\.)", "backbone.features.0.14."},
                {R"(backbone.features.1.2\.)", "backbone.features.0.15."},
                {"backbone.features.1.3.0", "backbone.blocks.6.0.conv"},
                {"backbone.features.1.3.1", "backbone.blocks.6.0.bn1"}};
  int number = 1;
  for (int stage = 0; const int blocks : {1, 2, 3, 4, 2, 3}) {
    for (int block = 0; block < blocks; ++block)
      all.emplace_back(formatted(R"(backbone.features.0.{}\.block)", number++),
                       formatted("backbone.blocks.{}.{}", stage, block));
    ++stage;
  }
  all.insert(all.end(), {{R"((backbone.blocks.0.0).0\.0)", "$1.conv_dw"},
                         {R"((backbone.blocks.0.0).1\.0)", "$1.conv_pw"}});
  for (const auto& [from, to] : Renamings{{"0.0", "conv_pw"},
                                          {"0.1", "bn1"},
                                          {"1.0", "conv_dw"},
                                          {"1.1", "bn2"},
                                          {"2.fc1", "se.conv_reduce"},
                                          {"2.fc2", "se.conv_expand"},
                                          {"[23].0", "conv_pwl"},
                                          {"[23].1", "bn3"}})
    all.emplace_back(R"((backbone.blocks.\d.\d).)" + from, "$1." + to);
  return all;
}

ForeignModel ssdlite(const Tensors& given) {
  constexpr int64_t kSsdAnchorsPerCell = 6;
  Renamings renamings = mobilenet_v3_renamings();
  renamings.insert(renamings.end(), {{R"(backbone.extra.(\d.\d).0)", "neck.$1.conv"},
                                     {R"(backbone.extra.(\d.\d).1)", "neck.$1.norm"},
                                     {"head.classification_head.module_list", "class_head"},
                                     {"head.regression_head.module_list", "box_head"},
                                     {R"((\w+_head.\d).0.0)", "$1.spatial.conv"},
                                     {R"((\w+_head.\d).0.1)", "$1.spatial.norm"},
                                     {R"((\w+_head.\d).1)", "$1.output"}});
  const Tensors tensors = renamed(given, renamings);
  Settings settings = settings_of_preset("ssdlite_mobilenetv3_reduced");
  if (rows_of(tensors, "backbone.blocks.6.0.bn1.bias") == 960)
    settings.push_back({"model.name", "ssdlite_mobilenetv3"});
  return {
      "torchvision's SSDLite",
      settings,
      numbered_classes(1, rows_of(tensors, "class_head.0.output.bias") / kSsdAnchorsPerCell - 1),
      {tensors}};
}

// The models that were ported from TensorFlow have biases just before their normalisations.
bool fold_biases_into_means(Tensors& tensors) {
  std::vector<std::string> folded;
  for (const auto& [name, bias] : tensors) {
    if (!name.ends_with(".conv.bias") || name.starts_with("backbone.")) continue;
    const std::string norms = name.substr(0, name.rfind("conv.bias")) + "norm.";
    for (auto& [other, mean] : tensors) {
      if (other.starts_with(norms) && other.ends_with("running_mean") &&
          mean.sizes() == bias.sizes())
        mean = mean - bias;
    }
    folded.push_back(name);
  }
  for (const std::string& name : folded) tensors.erase(name);
  return !folded.empty();
}

ForeignModel efficientdet(const Tensors& given, const std::string& file_name) {
  Tensors tensors = renamed(given, {{"fpn.resample.(\\d).conv", "neck.extra.$1"},
                                    {R"(fpn.cell.(\d+).fnode)", "neck.cell.$1"},
                                    {R"((neck.*).combine.edge_weights)", "$1.shares"},
                                    {R"((neck.*).combine.resample.(\d+).conv)", "$1.source.$2"},
                                    {R"((neck.*).after_combine.conv)", "$1"},
                                    {R"((class|box)_net)", "$1_head"},
                                    {R"((\w+_head).conv_rep)", "$1.tower"},
                                    {R"((\w+_head).bn_rep.(\d).(\d).bn)", "$1.tower.$2.norm.$3"},
                                    {R"((\w+_head).predict.conv_pw)", "$1.output"},
                                    {R"((\w+_head).predict)", "$1"},
                                    {R"((?!backbone)(.*).conv_dw)", "$1.spatial"},
                                    {R"((?!backbone)(.*).conv_pw)", "$1.conv"},
                                    {R"((neck.*)\.bn\.)", "$1.norm."}});
  // Its codes are y, x, height and width.
  for (const char* name : {"box_head.output.weight", "box_head.output.bias"}) {
    if (rows_of(tensors, name) == 4 * kAnchorsPerCell)
      tensors[name] = tensors[name].unflatten(0, {-1, 2}).flip(1).flatten(0, 1);
  }
  // D7's tensors are like D6's, and AdvProp's like any others. Only the published names differ.
  const std::string width = std::to_string(rows_of(tensors, "class_head.spatial.weight"));
  const auto name_of_size = [](int size) { return formatted("efficientdet_d{}", size); };
  int size = 0;
  while (size < 6 &&
         find_setting(settings_of_preset(name_of_size(size)), "model.neck.width")->value != width)
    ++size;
  if (size == 6 && matches(file_name, "*_d7*")) size = 7;
  const bool is_ported = fold_biases_into_means(tensors);
  const bool is_advprop = is_ported && matches(file_name, "*_ap[-_.]*");
  return {"effdet's EfficientDet",
          {{"model.name", name_of_size(size)},
           {"model.padding", is_ported ? "same" : "symmetric"},
           {"model.backbone.norm_epsilon", is_ported ? "0.001" : "0.00001"},
           {"model.backbone.pixels", is_advprop ? "centred" : "imagenet"}},
          numbered_classes(1, rows_of(tensors, "class_head.output.bias") / kAnchorsPerCell),
          {tensors},
          std::string(size == 6 ? "\nIf it is D7, add --model efficientdet_d7." : "") +
              (is_ported && !is_advprop
                   ? "\nIf it is one of the _ap weights, add model.backbone.pixels=centred."
                   : "")};
}

// transformers has had two sets of names for the attention layers, and either may hold the heads.
ForeignModel dfine(const Tensors& given) {
  Tensors tensors = renamed(given, {{R"(model\.)", ""},
                                    {"backbone.model.embedder", "backbone.stem"},
                                    {"backbone.model.encoder", "backbone"},
                                    {R"((backbone.*)\.convolution\.)", "$1.conv."},
                                    {R"((backbone.*)\.normalization\.)", "$1.bn."},
                                    {R"(encoder_input_proj.(\d).0)", "encoder.projections.$1.conv"},
                                    {R"(encoder_input_proj.(\d).1)", "encoder.projections.$1.norm"},
                                    {"encoder.(encoder|aifi).0.layers.0", "encoder.attention"},
                                    {R"((.*)\.out_proj)", "$1.o_proj"},
                                    {R"((.*)\.fc1)", "$1.mlp.layers.0"},
                                    {R"((.*)\.fc2)", "$1.mlp.layers.1"},
                                    {"(class_embed|bbox_embed)", "decoder.$1"}});
  const int64_t classes = rows_of(tensors, "enc_score_head.bias");
  // The embeddings end in a row for padding. The rest are constants.
  if (const auto found = tensors.find("denoising_class_embed.weight");
      found != tensors.end() && found->second.dim() > 0)
    found->second = found->second.slice(0, 0, classes);
  std::erase_if(tensors, [](const auto& entry) {
    return entry.first == "decoder.up" || entry.first == "decoder.reg_scale" ||
           entry.first.ends_with("num_points_scale");
  });
  const char* name = !tensors.contains("encoder.projections.2.conv.weight") ? "dfine_n"
                     : tensors.contains("decoder.class_embed.3.bias")       ? "dfine_m"
                                                                            : "dfine_s";
  std::vector<Class> coco = coco_classes();
  return {"transformers' D-FINE",
          settings_of_preset(name),
          classes == std::ssize(coco) ? std::move(coco) : numbered_classes(0, classes),
          {tensors}};
}

}  // namespace

std::optional<ForeignModel> recognise_foreign_model(const TensorFile& contents,
                                                    const std::string& file_name) {
  const Tensors& tensors = contents.tensors;
  if (tensors.contains("head.classification_head.cls_logits.bias")) return retinanet(tensors);
  if (tensors.contains("head.classification_head.module_list.0.1.bias")) return ssdlite(tensors);
  if (tensors.contains("rpn.head.cls_logits.bias")) return rcnn(tensors);
  if (tensors.contains("class_net.predict.conv_pw.bias")) return efficientdet(tensors, file_name);
  if (tensors.contains("model.decoder.pre_bbox_head.layers.0.bias")) return dfine(tensors);
  return std::nullopt;
}

}  // namespace boxwright
