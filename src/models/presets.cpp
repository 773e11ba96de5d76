#include "models/presets.h"

#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

const Preset& find_preset(const Settings& settings, Task default_task) {
  const Setting* given = find_setting(settings, "model.name");
  const Setting name = given != nullptr ? *given : Setting{"", default_model(default_task), ""};
  std::vector<std::string> names;
  for (const Preset& preset : all_presets()) {
    if (preset.name == lowercase(trim(name.value))) return preset;
    names.push_back(preset.name);
  }
  throw InputError("{}: there is no model '{}'. Did you mean {}? `boxwright models` lists them.",
                   name.origin, name.value, nearest_name(name.value, names));
}

}  // namespace

const std::vector<Preset>& all_presets() {
  static const std::vector<Preset> presets = [] {
    std::vector<Preset> list;
    const auto for_each_backbone = [&](const char* family, const char* summary, auto make_family) {
      for (const BackboneKind& backbone : all_backbones()) {
        list.push_back({std::format("{}_{}", family, backbone.name),
                        std::format("{} on {}", summary, backbone.title), make_family, &backbone});
      }
    };
    for_each_backbone("dense", "Anchor-free detector", make_dense_family);
    for_each_backbone("classifier", "Image classifier", make_classifier_family);
    return list;
  }();
  return presets;
}

const char* default_model(Task task) {
  return task == Task::detection ? "dense_mobilenetv2" : "classifier_mobilenetv2";
}

ModelOptions::ModelOptions(const Settings& settings, Task default_task)
    : preset_(&find_preset(settings, default_task)), family_(preset_->make_family()) {
  name = preset_->name;
  weights = preset_->backbone->weights;
}

void ModelOptions::describe(Schema& schema) {
  schema.field("name", name, "A preset from `boxwright models`");
  schema.field("weights", weights,
               "Starting weights: a backbone's (hf:OWNER/NAME or a file), a run's, or none");
  if (task() == Task::detection) {
    schema.field("max_detections", max_detections, "Most detections in an image")
        .between(1, 100000);
  }
  family_->describe(schema);
}

Network::Network(const ModelOptions& options, size_t classes, uint64_t seed,
                 const Freezing& freezing)
    : model(options.family().build({Scope(parameters, seed, freezing), *options.preset().backbone,
                                    static_cast<int64_t>(classes),
                                    options.max_detections.value_or(100)})) {}

}  // namespace boxwright
