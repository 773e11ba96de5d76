#pragma once

#include "models/model.h"

namespace boxwright {

struct Preset {
  std::string name;
  std::string summary;
  FamilyMaker make_family;
  // Adam's learning rate, where the usual one does not suit.
  std::optional<double> adam_rate;
  Settings settings;  // Of options outside the family's own.
  const BackboneKind* backbone = nullptr;
  bool is_listed =
      true;  // By `boxwright models`, which leaves out most pairs of a family and a backbone.

  // A whole pretrained model's, or else the backbone's.
  const std::string& weights() const;
  Preset on(std::string_view backbone_name) const;
  // Each named `<name>_<backbone>`. Those with the given backbones are listed, or else all are.
  std::vector<Preset> on_every_backbone(std::initializer_list<std::string_view> listed,
                                        bool takes_stacked = false) const;
};

// From the files in families/.
std::vector<Preset> dense_presets();
std::vector<Preset> classifier_presets();
std::vector<Preset> ssd_presets();
std::vector<Preset> ssdlite_presets();
std::vector<Preset> ssd_fpnlite_presets();
std::vector<Preset> retinanet_presets();
std::vector<Preset> efficientdet_presets();
std::vector<Preset> centernet_presets();
std::vector<Preset> yolov3_presets();
std::vector<Preset> rcnn_presets();
std::vector<Preset> dfine_presets();

const std::vector<Preset>& all_presets();
// Null if none has the name, in any letter case.
const Preset* find_preset(std::string_view name);
// For a program with a family of its own, before it uses any model.
void add_presets(const std::vector<Preset>& presets);

const char* default_model(Task task);
constexpr const char* kDefaultMaskModel = "mask_rcnn_mobilenetv2";

// The `model` group of options: those of every model, and those of its family.
class ModelOptions {
 public:
  // The preset that the settings name, or else the task's default. Applies none but the preset's.
  ModelOptions(const Settings& settings, Task default_task);

  void describe(Schema& schema);
  Settings settings() const;
  Task task() const { return family_->task(); }
  bool has_masks() const { return family_->has_masks(); }
  const Preset& preset() const { return *preset_; }
  const Family& family() const { return *family_; }

  std::string name;
  std::string weights;
  std::optional<int> max_detections;
  LayerStyle layers;
  BackboneOptions backbone;

 private:
  const Preset* preset_;
  std::shared_ptr<Family> family_;
};

// A model and the tensors that it is made of.
struct Network {
  Network(const ModelOptions& options, size_t classes, uint64_t seed,
          const Freezing& freezing = {});

  // Gives its tensors this device, and fp64 if that is the precision. They then lie in one block.
  void move_to(at::Device device, at::ScalarType precision);

  Parameters parameters;
  at::Tensor values;      // That block,
  at::Tensor statistics;  // and the part of it that training measures.
  std::shared_ptr<const Model> model;
};

}  // namespace boxwright
