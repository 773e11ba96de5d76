#pragma once

#include "cli/commands.h"
#include "engine/model_file.h"
#include "tfod/project.h"

namespace boxwright::cli {

// What a run starts from. Only the first rank looks, and the others take its settings.
struct Start {
  bool resumes = false;
  Settings settings;
  std::optional<tfod::Project> project;
  std::optional<TrainedModel> model;
};

Start find_start(const TrainArguments& arguments);

}  // namespace boxwright::cli
