#include "cli/open_model.h"

#include "cli/config_files.h"
#include "core/error.h"
#include "engine/checkpoints.h"
#include "engine/run_folder.h"
#include "engine/starting_model.h"
#include "export/export.h"

namespace boxwright::cli {

bool is_onnx(const fs::path& run) { return extension_of(run) == ".onnx" && !fs::is_directory(run); }

bool names_a_model(const fs::path& path) {
  return is_onnx(path) || extension_of(path) == ".safetensors" ||
         fs::exists(path / kModelFileName) || !list_checkpoints(path).empty() ||
         tensorflow_checkpoint_at(path) ||
         (!fs::exists(path) && find_preset(path.string()) != nullptr);
}

std::optional<tfod::Project> project_for(const fs::path& run, OptionArguments options) {
  if (const auto checkpoint = tensorflow_checkpoint_at(run); checkpoint && !options.config) {
    const fs::path folder = fs::absolute(*checkpoint).parent_path();
    for (const fs::path& place : {folder.parent_path(), folder}) {
      if (fs::exists(place / tfod::kPipelineFileName))
        options.config = place / tfod::kPipelineFileName;
    }
    if (!options.config)
      throw InputError("{} is a TensorFlow checkpoint. Put its {} beside it.", *checkpoint,
                       tfod::kPipelineFileName);
  }
  if (!options.config && options.overrides.empty() && options.config_override.empty())
    return std::nullopt;
  if (!has_pipeline(options))
    throw InputError(
        "Here, --config and overrides are for a pipeline.config. Give one, or leave them out.");
  tfod::Project project = project_of(options);
  project.resolve_paths();
  return project;
}

std::optional<DataOptions> data_of(const fs::path& run, const OptionArguments& options,
                                   const std::optional<std::string>& given) {
  DataOptions data;
  if (given) {
    data.path = *given;
  } else if (const auto project = project_for(run, options)) {
    project->require_files(tfod::Project::Use::evaluating);
    apply_group(project->settings(), "data", data);
  } else if (fs::exists(run / kConfigFileName)) {
    apply_group(read_settings(run / kConfigFileName), "data", data);
  } else {
    return std::nullopt;
  }
  apply_group(options.flags, "data", data);
  return data;
}

TrainedModel load_any_model(const fs::path& run, const std::optional<tfod::Project>& project) {
  if (project) return project->load(run);
  std::optional<TrainedModel> published =
      fs::exists(run) ? std::nullopt : find_published_model(run);
  return published ? std::move(*published) : load_model(run);
}

std::unique_ptr<Predictor> open_model(const fs::path& run, const OptionArguments& options,
                                      const Runtime& runtime, int threads) {
  if (!is_onnx(run))
    return make_native_predictor(load_any_model(run, project_for(run, options)), runtime);
  RuntimeOptions asked;
  apply_group(options.flags, "runtime", asked);
  if (asked.precision > RuntimeOptions::Precision::fp32)
    throw InputError("{} runs in fp32. Leave out --precision.", run);
  if (asked.device == RuntimeOptions::Device::cuda)
    throw InputError("{} runs on the CPU. Leave out --device.", run);
  return open_onnx(read_file(run), run, threads);
}

}  // namespace boxwright::cli
