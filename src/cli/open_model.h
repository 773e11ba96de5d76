#pragma once

#include "cli/commands.h"
#include "data/source.h"
#include "engine/predictor.h"
#include "engine/runtime.h"
#include "tfod/project.h"

namespace boxwright::cli {

bool is_onnx(const fs::path& run);
bool names_a_model(const fs::path& path);

// The pipeline.config that is given or, for a TensorFlow checkpoint, the one that lies beside it.
std::optional<tfod::Project> project_for(const fs::path& run, OptionArguments options);

// The given data set, or else the run's own, if it names one.
std::optional<DataOptions> data_of(const fs::path& run, const OptionArguments& options,
                                   const std::optional<std::string>& given);

// Takes a run folder, a model file, a TensorFlow checkpoint or a pretrained preset's name.
TrainedModel load_any_model(const fs::path& run, const std::optional<tfod::Project>& project);

// Takes an export too. `threads` work on each call.
std::unique_ptr<Predictor> open_model(const fs::path& run, const OptionArguments& options,
                                      const Runtime& runtime, int threads);

}  // namespace boxwright::cli
