#pragma once

#include "front/commands.h"
#include "tfod/project.h"

namespace boxwright::cli {

bool has_pipeline(const OptionArguments& arguments);
// With its paths as they were written.
tfod::Project project_of(const OptionArguments& arguments);
// Those of the config file, of either kind, and then the typed ones.
Settings all_settings(const OptionArguments& arguments);

}  // namespace boxwright::cli
