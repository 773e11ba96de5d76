#include <iostream>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/classes.h"
#include "engine/trainer.h"
#include "report/listeners.h"
#include "report/tables.h"
#include "weights/hub.h"
#include "weights/load.h"

namespace boxwright::cli {
namespace {

constexpr std::array kRunFiles{kModelFileName, kConfigFileName, kMetricsFileName, kSummaryFileName};

// The model that --overwrite replaces stays under this name until the new run has finished.
constexpr const char* kReplacedModelName = "replaced.safetensors";

void take_data_argument(OptionArguments& arguments) {
  std::vector<std::string>& rest = arguments.overrides;
  const auto data = std::ranges::find_if(rest, [](const std::string& argument) {
    return argument.find('=') == std::string::npos || fs::exists(argument);
  });
  if (data == rest.end()) return;
  arguments.flags.push_back({"data.path", *data, "DATA"});
  rest.erase(data);
}

Source find_data(const Settings& settings) {
  DataOptions options;
  apply_group(settings, "data", options);
  if (options.path.empty()) throw InputError("Name a data set: boxwright train DATA --out RUN");
  return {options.path, options.format};
}

// So that the saved config works from any folder.
void make_paths_absolute(RunOptions& options) {
  const auto make_absolute = [](std::string& path) {
    path = fs::weakly_canonical(fs::absolute(path).parent_path()) / fs::path(path).filename();
  };
  make_absolute(options.data.path);
  if (!options.data.val.empty()) make_absolute(options.data.val);
  if (is_pretrained(options.model) && !is_on_hub(options.model.weights))
    make_absolute(options.model.weights);
}

void describe_run(const RunOptions& options, const Plan& plan, const Runtime& runtime,
                  const TrainingData& data) {
  note("Task: {}; {} for training, {} for validation", name_of(data.task),
       count_of(data.train.size(), "image"), data.val.size());
  note("Classes ({}): {}", data.classes.size(), join(names_of(data.classes)));
  note("Model: {} at {} x {}", options.model.name, plan.canvas.size.width, plan.canvas.size.height);
  note("Training: {} of {} ({:.0f} epochs), learning rate {}, on the CPU in {} with {}",
       count_of(plan.steps, "step"), count_of(plan.batch, "image"),
       static_cast<double>(plan.steps) * plan.epochs_per_step, options.optimizer.lr.value_or(0),
       runtime.precision_name(), count_of(runtime.threads, "thread"));
}

}  // namespace

ExitStatus train(TrainArguments arguments) {
  take_data_argument(arguments.options);
  const Settings settings = arguments.options.settings();
  const Source source = find_data(settings);
  RunOptions options(settings, source.task());
  if (options.model.task() != source.task()) {
    throw InputError("{} is for {}, but {} is labelled for {}. Use --model {}.", options.model.name,
                     name_of(options.model.task()), options.data.path, name_of(source.task()),
                     default_model(source.task()));
  }
  const fs::path run = arguments.out;
  for (const char* name : kRunFiles) refuse_existing(run / name, arguments.overwrite);

  const Runtime runtime = start_runtime(options.runtime);
  const TrainingData data = read_training_data(source, options.data);
  for (const std::string& folder : data.folders) refuse_inside(run, folder);
  const Plan plan = make_plan(options, data.train);
  describe_run(options, plan, runtime, data);
  Trainer trainer(options, plan, runtime, data);

  make_paths_absolute(options);
  create_folder(run);
  if (fs::exists(run / kModelFileName)) fs::rename(run / kModelFileName, run / kReplacedModelName);
  for (const char* name : kRunFiles) fs::remove(run / name);
  write_atomically(run / kConfigFileName, to_yaml(settings_of(options)));
  const auto console = make_console_listener();
  const auto logs = make_log_listener(run);
  const Summary summary = trainer.run(run / kModelFileName, std::array{console.get(), logs.get()});
  fs::remove(run / kReplacedModelName);
  std::cout << format_evaluation(summary.best.evaluation) << std::flush;
  note("The model is {}", run / kModelFileName);
  return kSuccess;
}

}  // namespace boxwright::cli
