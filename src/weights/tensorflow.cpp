#include "weights/tensorflow.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "weights/bundle.h"
#include "weights/load.h"

namespace boxwright {
namespace {

using Part = Bundle::Object;
using Parts = std::vector<Part>;

constexpr const char* kClassHead = "class_predictions_with_background";

Parts numbered(const Part& owner, std::string_view stem = "") {
  Parts all;
  while (true) {
    const Part next = owner / formatted("{}{}", stem, all.size());
    if (!next.exists()) return all;
    all.push_back(next);
  }
}

// A list's entries by number. Some may be absent, for want of anything to store.
Parts listed(const Part& list, size_t count) {
  Parts all;
  for (size_t i = 0; i < count; ++i) all.push_back(list / i);
  return all;
}

bool is_norm(const Part& layer) { return (layer / "moving_mean").exists(); }
bool is_convolution(const Part& layer) {
  return (layer / "kernel").exists() || (layer / "depthwise_kernel").exists();
}

// Gives the checkpoint's layers our names and layouts. What it cannot find, loading reports.
class Importer {
 public:
  explicit Importer(const Parameters& parameters) : parameters_(parameters) {}

  // Both have the same layers in the same order, but that Keras lists a shortcut before the layer
  // beside it.
  void backbone(const Part& network) {
    std::array<std::vector<std::string>, 2> names;  // Of convolutions, and of normalisations.
    for (const Parameter& parameter : parameters_) {
      const std::string& name = parameter.name;
      const bool is_of_norm = name.ends_with(".running_mean");
      if (!name.starts_with("backbone.") || (parameter.role != Role::weight && !is_of_norm))
        continue;
      std::vector<std::string>& own = names[is_of_norm ? 1 : 0];
      const bool is_shortcut = name.find(".downsample.") != std::string::npos;
      own.insert(own.end() - (is_shortcut ? 1 : 0), name.substr(0, name.rfind('.')));
    }
    std::array<size_t, 2> taken{};
    for (const Part& layer : numbered(network, "layer_with_weights-")) {
      const size_t kind = is_norm(layer) ? 1 : 0;
      if (taken[kind] == names[kind].size()) continue;
      const std::string& name = names[kind][taken[kind]++];
      kind == 1 ? norm(layer, name) : convolution(layer, name);
    }
  }

  void neck(const Part& extractor) {
    extra_layers(extractor / "feature_map_generator/convolutions");
    pyramid(extractor);
    bifpn(extractor / "_bifpn_stage");
  }

  void heads(const Part& predictor) {
    head(predictor, "box_encodings", "_box_encoder_layers", "box_head");
    head(predictor, kClassHead, "_class_predictor_layers", "class_head");
  }

  TensorFile contents;

 private:
  bool has(const std::string& start) const {
    return std::ranges::any_of(parameters_,
                               [&](const Parameter& one) { return one.name.starts_with(start); });
  }

  size_t count(const std::string& group, size_t first = 0) const {
    size_t index = first;
    while (has(formatted("{}.{}.", group, index))) ++index;
    return index;
  }

  void weight(const Part& variable, const std::string& name, at::IntArrayRef order) {
    const at::Tensor value = variable.value();
    if (value.dim() == 4) contents.tensors[name + ".weight"] = value.permute(order);
  }

  // A separable one's first half goes by the name `spatial`.
  void convolution(const Part& layer, const std::string& name, const std::string& spatial = "") {
    const bool is_separable = (layer / "pointwise_kernel").exists();
    if (const Part kernel = layer / "depthwise_kernel"; kernel.exists())
      weight(kernel, is_separable ? spatial : name, {2, 3, 0, 1});
    if (const Part kernel = layer / (is_separable ? "pointwise_kernel" : "kernel"); kernel.exists())
      weight(kernel, name, {3, 2, 0, 1});
    if ((layer / "bias").exists()) contents.tensors[name + ".bias"] = (layer / "bias").value();
    last_bias_ = (layer / "bias").exists() ? contents.tensors[name + ".bias"] : at::Tensor();
  }

  // A bias just before it only moves its mean.
  void norm(const Part& layer, const std::string& name) {
    const at::Tensor mean = (layer / "moving_mean").value();
    const bool moves = last_bias_.defined() && last_bias_.sizes() == mean.sizes();
    contents.tensors[name + ".running_mean"] = moves ? mean - last_bias_ : mean;
    for (const auto& [theirs, ours] :
         {std::pair{"moving_variance", ".running_var"}, {"gamma", ".weight"}, {"beta", ".bias"}}) {
      if ((layer / theirs).exists()) contents.tensors[name + ours] = (layer / theirs).value();
    }
  }

  void block(const Parts& layers, const std::string& name, const std::string& norm_name = "norm") {
    for (const Part& layer : layers) {
      if (is_convolution(layer)) convolution(layer, name + ".conv", name + ".spatial");
      if (is_norm(layer)) norm(layer, formatted("{}.{}", name, norm_name));
    }
  }

  // Keras lists a convolution, its normalisation and its activation.
  static Parts block_at(const Part& list, size_t index) {
    return {list / (3 * index), list / (3 * index + 1)};
  }

  void extra_layers(const Part& maps) {
    for (size_t map = 0; map < count("neck"); ++map) {
      const std::string name = key("neck", map);
      for (size_t i = 0; i < count(name); ++i) block(block_at(maps / (map + 2), i), key(name, i));
    }
  }

  // Its lists run from coarse to fine.
  void pyramid(const Part& extractor) {
    const Part generator = extractor / "_fpn_features_generator";
    const size_t levels = count("neck.lateral");
    if (levels == 0) return;
    convolution(generator / "top_layers/0", key("neck.lateral", levels - 1));
    for (size_t i = 0; i + 1 < levels; ++i) {
      convolution(generator / "residual_blocks" / i / 0, key("neck.lateral", levels - 2 - i));
      block(listed(generator / "conv_layers" / i, 2), key("neck.output", levels - 2 - i));
    }
    for (size_t i = 0; i < count("neck.extra"); ++i)
      block(listed(extractor / "_coarse_feature_layers" / i, 2), key("neck.extra", i));
  }

  // Its nodes are numbered straight through, after one for each map that the backbone lacks.
  void bifpn(const Part& stage) {
    constexpr size_t kBackboneMaps = 3;
    const size_t nodes = count("neck.cell.0");
    if (nodes == 0) return;
    const size_t levels = nodes / 2 + 1;
    const auto first_input = [&](size_t node) {
      return listed(stage / "node_input_blocks" / node / "0/1", 2);
    };
    block(first_input(0), key("neck.extra", kBackboneMaps));
    for (size_t i = 0; i < nodes * count("neck.cell"); ++i) {
      const size_t node = levels - kBackboneMaps + i;
      const size_t own = i % nodes;
      const std::string name = key(key("neck.cell", i / nodes), own);
      const size_t level = own < levels - 1 ? levels - 2 - own : own + 2 - levels;
      block(first_input(node), key(name + ".source", level));
      block(listed(stage / "node_post_combine_block" / node, 3), name);
      if (const Part shares = stage / "node_combine_op" / node / "per_input_weights";
          shares.exists())
        contents.tensors[name + ".shares"] = shares.value().flatten();
    }
  }

  void output(const Part& list, const std::string& name) {
    Parts layers = listed(list, 5);
    std::erase_if(layers, [](const Part& one) { return !is_convolution(one) && !is_norm(one); });
    if (layers.empty()) return;
    convolution(layers.back(), name + ".output", name + ".spatial");
    layers.pop_back();
    block(layers, name + ".spatial");
  }

  void head(const Part& predictor, const char* theirs, const char* layers,
            const std::string& ours) {
    for (size_t level = 0; level < count(ours); ++level)
      output(predictor / "_prediction_heads" / theirs / level / layers, key(ours, level));
    if (!has(ours + ".output.")) return;
    const bool is_of_classes = ours == "class_head";
    output((is_of_classes ? predictor / "_prediction_heads" / theirs
                          : predictor / "_box_prediction_head") /
               layers,
           ours);
    // A tower that both heads share is the box head's.
    const std::string tower = !is_of_classes && has("head.tower.") ? "head.tower" : ours + ".tower";
    for (size_t i = 0; i < count(tower); ++i) {
      const Parts levels = numbered(predictor / "_base_tower_layers_for_heads" / theirs);
      for (size_t level = 0; level < levels.size(); ++level)
        block(block_at(levels[level], i), key(tower, i), key("norm", level));
    }
  }

  const Parameters& parameters_;
  at::Tensor last_bias_;
};

// Releases of the API differ in what they call it.
Part backbone_in(const Part& root) {
  Parts candidates = (root / "model/_feature_extractor").children();
  candidates.push_back(root / "feature_extractor");
  return std::ranges::max(
      candidates, {}, [](const Part& one) { return numbered(one, "layer_with_weights-").size(); });
}

// Its codes are y, x, height and width, and it has a class for every id.
void arrange_outputs(const Parameters& parameters, std::span<const Class> classes,
                     const fs::path& prefix, TensorFile& contents) {
  for (const Parameter& parameter : parameters) {
    const auto found = contents.tensors.find(parameter.name);
    if (!matches(parameter.name, "*_head*.output.*") || found == contents.tensors.end()) continue;
    at::Tensor& tensor = found->second;
    if (parameter.tensor.dim() == 2) tensor = tensor.flatten(1);
    const auto [groups, backgrounds] = parameter.class_rows;
    if (tensor.size(0) % (groups > 0 ? groups : 4) != 0) continue;
    if (groups == 0) {
      tensor = tensor.unflatten(0, {-1, 2}).flip(1).flatten(0, 1);
      continue;
    }
    const int64_t known = tensor.size(0) / groups - backgrounds;
    std::vector<int64_t> rows(backgrounds);
    for (const Class& item : classes) {
      if (item.id < 1 || item.id > known) {
        throw InputError(
            "{} has outputs for the ids 1 to {}, and '{}' is {}. For new classes, set "
            "fine_tune_checkpoint_type to \"detection\".",
            prefix, known, item.name, item.id);
      }
      rows.push_back(backgrounds + item.id - 1);
    }
    tensor = tensor.unflatten(0, {groups, -1}).index_select(1, at::tensor(rows)).flatten(0, 1);
  }
}

}  // namespace

Parameters part_of(Parameters parameters, TensorFlowPart part) {
  if (part == TensorFlowPart::none || part == TensorFlowPart::all) return parameters;
  std::erase_if(parameters, [&](const Parameter& one) {
    return !one.name.starts_with("backbone.") &&
           !(part == TensorFlowPart::features && one.name.starts_with("neck."));
  });
  return parameters;
}

std::string other_weights_for(const ModelOptions& options) {
  const std::string& name = options.preset().backbone->name;
  const auto usual =
      std::ranges::find(all_backbones(), name.substr(0, name.rfind("_keras")), &BackboneKind::name);
  return "--weights " + usual->weights;
}

void load_tensorflow_checkpoint(const fs::path& prefix, TensorFlowPart part,
                                const ModelOptions& options, std::span<const Class> classes,
                                const Parameters& parameters) {
  const Bundle bundle(prefix);
  const Part root = bundle.root();
  if (!root.exists()) {
    throw InputError(
        "{} is a TensorFlow 1 checkpoint, and only those of TensorFlow 2 can be read. To train "
        "without it, "
        "run the same command with {}",
        prefix, other_weights_for(options));
  }
  if (part == TensorFlowPart::none) {
    throw InputError(
        "{} is a TensorFlow checkpoint, which does not say what network it is of. Give its "
        "pipeline.config as --config.",
        prefix);
  }
  Importer importer(parameters);
  importer.backbone(backbone_in(root));
  if (part >= TensorFlowPart::features) importer.neck(root / "model/_feature_extractor");
  if (part == TensorFlowPart::all) importer.heads(root / "model/_box_predictor");
  arrange_outputs(parameters, classes, prefix, importer.contents);

  const Parameters wanted = part_of(parameters, part);
  if (const auto problems = copy_tensors(importer.contents, wanted); !problems.empty()) {
    throw InputError(
        "{} does not fit {}: {}. Use the pipeline.config that came with it. Whole checkpoints of "
        "SSD "
        "and EfficientDet can be read, and classification ones of MobileNets, EfficientNets and "
        "ResNets "
        "v1. To train without it, run the same command with {}",
        prefix, options.name, join(problems, 2), other_weights_for(options));
  }
  note("Weights: {} of {} tensors from the TensorFlow checkpoint {}{}", wanted.size(),
       parameters.size(), prefix, wanted.size() < parameters.size() ? ", the rest random" : "");
}

}  // namespace boxwright
