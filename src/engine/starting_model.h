#pragma once

#include "engine/model_file.h"

namespace boxwright {

// In a folder that holds a run of ours too, ours counts.
std::optional<fs::path> tensorflow_checkpoint_at(const fs::path& path);

// The whole model that `model.weights` names, if it names more than a backbone.
std::optional<TrainedModel> find_starting_model(const Settings& settings);

// A preset's whole pretrained model, ready to use. Empty if no preset has that name.
std::optional<TrainedModel> find_published_model(const std::string& name);

// Puts the options that rebuild its network first. If the settings name another model, only
// the backbone's count.
Settings with_inherited_settings(const ModelInfo& start, const Settings& settings);

// Copies each parameter that has the same name and shape, and the class outputs of the classes
// that have the same name. Says what was loaded and what was not.
void start_from(const TrainedModel& start, const ModelInfo& info, const Parameters& parameters);

}  // namespace boxwright
