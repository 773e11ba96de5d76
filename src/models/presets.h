#pragma once

#include "models/model.h"

namespace boxwright {

struct Preset {
  std::string name;
  std::string summary;
  std::unique_ptr<Family> (*make_family)();
  const BackboneKind* backbone;
};

const std::vector<Preset>& all_presets();
const char* default_model(Task task);

// The `model` group of options: those of every model, and those of its family.
class ModelOptions {
 public:
  // The preset that the settings name, or else the task's default. Applies none of them.
  ModelOptions(const Settings& settings, Task default_task);

  void describe(Schema& schema);
  Task task() const { return family_->task(); }
  const Preset& preset() const { return *preset_; }
  const Family& family() const { return *family_; }

  std::string name;
  std::string weights;
  std::optional<int> max_detections;

 private:
  const Preset* preset_;
  std::shared_ptr<Family> family_;
};

// A model and the tensors that it is made of.
struct Network {
  Network(const ModelOptions& options, size_t classes, uint64_t seed,
          const Freezing& freezing = {});

  Parameters parameters;
  std::shared_ptr<const Model> model;
};

}  // namespace boxwright
