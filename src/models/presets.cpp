#include "models/presets.h"

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "core/text.h"
#include "device/arena.h"

namespace boxwright {
namespace {

std::vector<Preset>& known_presets() {
  static std::vector<Preset> presets = [] {
    std::vector<Preset> list;
    for (const auto some : {dense_presets, ssd_presets, ssdlite_presets, ssd_fpnlite_presets,
                            retinanet_presets, efficientdet_presets, centernet_presets,
                            yolov3_presets, rcnn_presets, dfine_presets, classifier_presets})
      std::ranges::move(some(), std::back_inserter(list));
    return list;
  }();
  return presets;
}

const Preset& chosen_preset(const Settings& settings, Task default_task) {
  const Setting* given = find_setting(settings, "model.name");
  const Setting name = given != nullptr ? *given : Setting{"", default_model(default_task), ""};
  if (const Preset* preset = find_preset(name.value)) return *preset;
  std::vector<std::string> names;
  for (const Preset& preset : all_presets()) names.push_back(preset.name);
  throw InputError("{}: there is no model '{}'. Did you mean {}? `boxwright models` lists them.",
                   name.origin, name.value, nearest_name(name.value, names));
}

}  // namespace

const std::string& Preset::weights() const {
  const Setting* own = find_setting(settings, "model.weights");
  return own != nullptr ? own->value : backbone->weights;
}

Preset Preset::on(std::string_view backbone_name) const {
  Preset preset = *this;
  preset.backbone = &*std::ranges::find(all_backbones(), backbone_name, &BackboneKind::name);
  preset.summary += " on " + preset.backbone->title;
  preset.settings.insert(preset.settings.begin(), preset.backbone->settings.begin(),
                         preset.backbone->settings.end());
  return preset;
}

std::vector<Preset> Preset::on_every_backbone(std::initializer_list<std::string_view> listed,
                                              bool takes_stacked) const {
  std::vector<Preset> all;
  for (const BackboneKind& kind : all_backbones()) {
    if (kind.is_stacked && !takes_stacked) continue;
    Preset& preset = all.emplace_back(on(kind.name));
    preset.name += '_' + kind.name;
    preset.is_listed = listed.size() == 0 || std::ranges::count(listed, kind.name) > 0;
  }
  return all;
}

const std::vector<Preset>& all_presets() { return known_presets(); }

const Preset* find_preset(std::string_view name) {
  const auto found = std::ranges::find(all_presets(), lowercase(trim(name)), &Preset::name);
  return found != all_presets().end() ? &*found : nullptr;
}

void add_presets(const std::vector<Preset>& presets) {
  for (const Preset& preset : presets) {
    TORCH_CHECK(find_preset(preset.name) == nullptr && preset.name == lowercase(preset.name),
                "a preset needs a new name in lower case, not ", preset.name);
    known_presets().push_back(preset);
  }
}

const char* default_model(Task task) {
  return task == Task::detection ? "gfl_mobilenetv2" : "classifier_mobilenetv2";
}

ModelOptions::ModelOptions(const Settings& settings, Task default_task)
    : preset_(&chosen_preset(settings, default_task)), family_(preset_->make_family()) {
  name = preset_->name;
  weights = preset_->weights();

  apply_group(preset_->settings, "model", *this);
}

void ModelOptions::describe(Schema& schema) {
  schema.field("name", name, "A preset from `boxwright models`");
  schema.field(
      "weights", weights,
      "Starting weights: a backbone's (hf:OWNER/NAME or a file), a whole model's, or none");
  if (task() == Task::detection) {
    schema.field("max_detections", max_detections, "Most detections in an image")
        .between(1, 100000);
  }
  schema.choice("padding", layers.padding, {"symmetric", "same"},
                "How layers with a stride pad: as in PyTorch, or as in TensorFlow");
  schema
      .field("norm_momentum", layers.norm_momentum,
             "A batch's share in the running statistics; unless 0, higher early in a run")
      .between(0, 1);
  schema.group("backbone", backbone);
  family_->describe(schema);
}

Settings ModelOptions::settings() const {
  ModelOptions same = *this;
  Schema schema;
  schema.group("model", same);
  return schema.current();
}

Network::Network(const ModelOptions& options, size_t classes, uint64_t seed,
                 const Freezing& freezing) {
  Scope scope(parameters, seed, freezing);
  scope.style = options.layers;
  model =
      options.family().build({scope, *options.preset().backbone, options.backbone,
                              static_cast<int64_t>(classes), options.max_detections.value_or(100)});
}

void Network::move_to(at::Device device, at::ScalarType precision) {
  Parameters ordered = parameters;
  const auto learnt = std::ranges::stable_partition(
      ordered, [](const Parameter& one) { return one.role == Role::statistic; });
  std::vector<at::Tensor> tensors;
  for (const Parameter& one : ordered) tensors.push_back(one.tensor);
  const Arena arena(tensors, at::device(device).dtype(at::promote_types(precision, at::kFloat)));
  const c10::NoGradGuard no_gradients;
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i].set_data(arena.views[i].copy_(tensors[i]));
  values = arena.flat;
  statistics = values.slice(0, 0, arena.views[learnt.begin() - ordered.begin()].storage_offset());
}

}  // namespace boxwright
