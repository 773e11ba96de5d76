#include "cli/train_start.h"

#include "cli/config_files.h"
#include "comm/values.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "engine/checkpoints.h"
#include "engine/run_folder.h"
#include "engine/starting_model.h"
#include "weights/bundle.h"

namespace boxwright::cli {
namespace {

// With nothing else to go by, a run goes on with its own options.
OptionArguments options_for(const TrainArguments& arguments) {
  OptionArguments options = arguments.options;
  options.take_data_paths();
  const fs::path own = fs::path(arguments.out) / kConfigFileName;
  if (!options.config && find_setting(all_settings(options), "data.path") == nullptr &&
      fs::exists(own))
    options.config = own;
  return options;
}

void read_project(const OptionArguments& options, const fs::path& run, Start& start) {
  tfod::Project& project = start.project.emplace(project_of(options));
  // As in the API, the folder's own checkpoint counts over the one that the config names.
  if (const auto checkpoint = find_tensorflow_checkpoint(run);
      checkpoint && !project.has_typed_start()) {
    note("{} holds a run of TensorFlow's. Its weights are the start; steps count from 0.", run);
    project.start_from(*checkpoint);
  }
  project.resolve_paths();
  start.settings =
      project.settings();  // What cannot be honoured matters more than what is missing.
  project.require_files(start.resumes ? tfod::Project::Use::resuming
                                      : tfod::Project::Use::training);
}

// An automatic batch follows the number of ranks, and a run must keep its own on another number.
void keep_batch_of(const fs::path& run, Settings& settings) {
  const Setting* given = find_setting(settings, "train.batch");
  if ((given != nullptr && lowercase(trim(given->value)) != "auto") ||
      !fs::exists(run / kConfigFileName))
    return;
  const Settings own = read_settings(run / kConfigFileName);
  if (const Setting* batch = find_setting(own, "train.batch")) settings.push_back(*batch);
}

void keep_model_of(const fs::path& run, Settings& settings) {
  if (find_setting(settings, "model.name") != nullptr || !fs::exists(run / kConfigFileName)) return;
  Settings own = read_settings(run / kConfigFileName);
  std::erase_if(own, [](const Setting& one) { return !one.key.starts_with("model."); });
  settings.insert(settings.begin(), own.begin(), own.end());
}

Start look_for_start(const TrainArguments& arguments) {
  const fs::path run = arguments.out;
  Start start{.resumes = !arguments.overwrite && !list_checkpoints(run).empty()};
  const OptionArguments given = options_for(arguments);
  if (has_pipeline(given)) {
    read_project(given, run, start);
  } else {
    start.settings = all_settings(given);
  }
  try {
    start.model = find_starting_model(start.settings);
  } catch (const std::runtime_error&) {
    // A run that resumes wants only its options from there, and its config has those too.
    if (!start.resumes) throw;
    keep_model_of(run, start.settings);
  }
  if (start.model) start.settings = with_inherited_settings(start.model->info, start.settings);
  if (start.resumes) keep_batch_of(run, start.settings);
  return start;
}

Settings first_ranks_settings(const Settings& own) {
  std::vector<std::array<std::string, 3>> rows;
  for (const auto& [key, value, origin] : own) rows.push_back({key, value, origin});
  Settings settings;
  for (const auto& [key, value, origin] : comm::first_ranks(rows))
    settings.push_back({key, value, origin});
  return settings;
}

}  // namespace

Start find_start(const TrainArguments& arguments) {
  if (comm::from_first(arguments.out) != arguments.out)
    throw InputError(
        "The ranks of a job train one run, and need the same --out. For separate runs, start each "
        "alone.");
  Start start = comm::is_first() ? look_for_start(arguments) : Start();
  start.settings = first_ranks_settings(start.settings);
  return start;
}

}  // namespace boxwright::cli
