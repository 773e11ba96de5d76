#include <iostream>

#include "cli/commands.h"
#include "cli/train_start.h"
#include "comm/values.h"
#include "compress/compress.h"
#include "core/error.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "core/text.h"
#include "data/classes.h"
#include "data/outline.h"
#include "engine/resume.h"
#include "engine/starting_model.h"
#include "engine/time_budget.h"
#include "engine/trainer.h"
#include "front/outputs.h"
#include "printing/tables.h"
#include "report/listeners.h"
#include "weights/hub.h"
#include "weights/load.h"

namespace boxwright::cli {
namespace {

Source find_data(const Settings& settings) {
  DataOptions options;
  apply_group(settings, "data", options);
  if (options.path.empty()) throw InputError("Name a data set: boxwright train DATA --out RUN");
  return Source(options);
}

// So that the saved config works from any folder.
void make_paths_absolute(RunOptions& options) {
  const auto make_absolute = [](std::string& path) {
    const fs::path whole = fs::absolute(path);
    path = fs::is_directory(whole) ? fs::canonical(whole)
                                   : fs::weakly_canonical(whole.parent_path()) / whole.filename();
  };
  for (std::string* text : {&options.data.path, &options.data.val, &options.data.label_map}) {
    std::vector<std::string> paths = lines_of(*text);
    std::ranges::for_each(paths, make_absolute);
    *text = join_lines(paths);
  }
  if (is_pretrained(options.model) && !is_on_hub(options.model.weights))
    make_absolute(options.model.weights);
}

void describe_run(const RunOptions& options, const Plan& plan, const Runtime& runtime,
                  const TrainingData& data) {
  note("Task: {}; {} for training, {} for validation", name_of(data.task),
       count_of(data.train.size(), "image"), data.val.size());
  note("Classes ({}): {}", data.classes.size(), join(names_of(data.classes)));
  note("Model: {} at {} x {}{}", options.model.name, plan.canvas.size.width,
       plan.canvas.size.height, plan.canvas.bounds ? ", turned for portrait images" : "");
  note("Training: {} of {} ({}), learning rate {}, {}", count_of(plan.steps, "step"),
       count_of(plan.batch, "image"),
       count_of(std::llround(static_cast<double>(plan.steps) * plan.epochs_per_step), "epoch"),
       options.optimizer.lr_for(plan.batch), runtime.description());
  if ((options.train.patience + 1) * plan.eval_every_steps >= plan.steps &&
      options.train.patience > 0)
    note(
        "The run has too few evaluations for train.patience to end it. Lower "
        "train.eval_every_steps.");
}

void check_task(const RunOptions& options, const Source& source) {
  if (options.model.task() == source.task()) return;
  throw InputError("{} is for {}, but {} is labelled for {}. Use --model {}.", options.model.name,
                   name_of(options.model.task()), options.data.path, name_of(source.task()),
                   default_model(source.task()));
}

void check_outlines(const RunOptions& options, const TrainingData& data) {
  if (!has_outlines(data.train) || !has_outlines(data.val)) {
    throw InputError(
        "{} learns masks, but the {} images of {} have only boxes. Label some with polygons or "
        "masks, or choose a model without masks, such as faster_rcnn_{}.",
        options.model.name, has_outlines(data.train) ? "validation" : "training", options.data.path,
        options.model.preset().backbone->name);
  }
  size_t plain = 0;
  for (const Image& image : data.train)
    plain += std::ranges::count_if(image.objects,
                                   [](const Object& one) { return !one.outline && !one.crowd; });
  if (plain > 0)
    note("Learnt as boxes alone, for want of an outline: {}", count_of(plain, "object"));
}

// Unless the user has chosen a detector, or set one of its options, masks get a model for masks.
TrainingData read_and_choose_model(const Source& source, Settings settings, RunOptions& options) {
  const bool is_open =
      source.task() == Task::detection && std::ranges::none_of(settings, [](const Setting& one) {
        return one.key.starts_with("model.") && one.key != "model.weights";
      });
  TrainingData data = read_training_data(
      is_open || options.model.has_masks() ? Source(source).with_outlines() : source, options.data);
  if (!is_open || !(has_outlines(data.train) || has_outlines(data.val))) return data;
  if (!is_mostly_outlined(data.train) || !has_outlines(data.val)) {
    note("Too few objects have outlines to learn masks. Reading the boxes alone:");
    return read_training_data(source, options.data);
  }
  note(
      "The objects have outlines, so the model learns masks. --model {} learns only boxes, and "
      "sooner.",
      options.model.name);
  settings.push_back({"model.name", kDefaultMaskModel, "The default for masks"});
  const RuntimeOptions resolved = options.runtime;
  options = RunOptions(settings, Task::detection);
  options.runtime = resolved;
  return data;
}

void fit_to_time(RunOptions& options, const Runtime& runtime, const TrainingData& data,
                 const TrainArguments& arguments, const Stopwatch& since_start) {
  if (options.train.time.empty() || options.train.steps) return;
  int steps = 0;
  if (comm::is_first()) {
    RunOptions as_stored = options;
    make_paths_absolute(as_stored);
    steps = steps_fitted_before(arguments.out, as_stored, data, arguments.overwrite);
  }
  steps = comm::first_ranks(steps);
  options.train.steps = steps > 0 ? steps
                                  : steps_within_time(options, runtime, data,
                                                      compression(options.compress), since_start);
}

void require_same_data(const TrainingData& data, const std::string& path) {
  const std::string own = to_yaml(data.identity);
  if (comm::from_first(own) != own)
    throw InputError("{} differs from the first rank's. Give every machine the same data set.",
                     path);
}

void inherit_from(const ModelInfo& start, TrainingData& data) {
  if (!data.has_own_ids) adopt_ids(data.classes, start.classes);
  warn_of_known_images(data.val, start.holdout, "the starting model");
  data.holdout.add_witnesses(start.holdout.witnesses);
}

void load_weights(const std::optional<TrainedModel>& start, TensorFlowPart part,
                  TrainingState& state) {
  const Parameters& parameters = state.network.parameters;
  const ModelInfo& info = state.averaged.info;
  if (const auto checkpoint = tensorflow_checkpoint_at(info.options.weights)) {
    load_tensorflow_checkpoint(*checkpoint, part, info.options, info.classes, parameters);
  } else if (part != TensorFlowPart::none && !start) {
    throw InputError(
        "train.load is for a TensorFlow checkpoint or a run, and {} is neither. Check the path, or "
        "set "
        "train.load=none.",
        info.options.weights);
  } else if (start) {
    start_from(*start, info, part_of(parameters, part));
  } else {
    load_starting_weights(info.options, parameters);
  }
  state.begin();
  const size_t frozen = std::ranges::count_if(parameters, [](const Parameter& one) {
    return one.role != Role::statistic && !one.tensor.requires_grad();
  });
  if (frozen > 0) note("Frozen: {}", count_of(frozen, "tensor"));
}

void run_with_reports(const Trainer& trainer) {
  const RunView view{trainer.folder->path, trainer.options, trainer.plan, trainer.data};
  write_atomically(view.folder / kConfigFileName, to_yaml(settings_of(view.options)));
  std::vector<std::unique_ptr<Listener>> listeners;
  listeners.push_back(make_console_listener());
  if (view.options.report.dllogger) listeners.push_back(make_dllogger_listener(view));
  for (const auto make : {make_metrics_listener, make_tensorboard_listener, make_page_listener,
                          make_summary_listener})
    listeners.push_back(make(view));
  trainer.run(listeners);
}

void print_result(const Summary& summary, const RunOptions& options, const fs::path& run) {
  std::cout << format_evaluation(summary.best.evaluation);
  if (options.report.profile)
    std::cout << '\n' << format_profile(summary.laps, summary.progress.step);
  std::cout.flush();
  note("The model is {}, and the report is {}", run / kModelFileName, run / kReportFileName);
}

// Resumes the run in the folder, or clears it for a new one.
void take_folder(const Trainer& trainer, const Start& start, bool overwrite) {
  if (start.resumes || holds_same_unfinished_run(trainer)) {
    resume(trainer);
    return;
  }
  const RunFolder& folder = *trainer.folder;
  if (const auto file = folder.any_run_file()) refuse_existing(*file, overwrite);
  folder.clear();
  if (const auto earlier = tfod::find_as_run(folder.path); earlier && !start.project)
    fs::remove(*earlier);
  trainer.save_checkpoint();  // First, so that from now on the same command can always resume.
}

void lead(Trainer trainer, const Start& start, const TrainArguments& arguments) {
  const fs::path run = arguments.out;
  const RunFolder folder(run);
  trainer.folder = &folder;
  take_folder(trainer, start, arguments.overwrite);
  catch_stop_signals();
  trainer.state.take_from_first_rank();
  if (fs::exists(run / kSummaryFileName)) {
    note("The run in {} has finished. More --epochs would continue it. Its best model scores:",
         run);
  } else {
    if (start.project) tfod::save_as_run(start.project->text(), run);
    run_with_reports(trainer);
  }
  folder.drop_replaced_model();
  print_result(trainer.state.counters.summary, trainer.options, run);
}

void follow(const Trainer& trainer) {
  catch_stop_signals();
  trainer.state.take_from_first_rank();
  trainer.run({});
}

}  // namespace

ExitStatus train(const TrainArguments& arguments) {
  const Stopwatch since_start;
  comm::join();
  const Start start = find_start(arguments);
  const Source source = find_data(start.settings);
  RunOptions options(start.settings, source.task());
  check_task(options, source);
  if (start.model && is_within(options.model.weights, arguments.out))
    throw InputError("--weights lies in {}, and the run would replace it. Choose another --out.",
                     arguments.out);

  const Runtime runtime = start_runtime(options.runtime);
  TrainingData data = read_and_choose_model(source, start.settings, options);
  require_same_data(data, options.data.path);
  if (options.model.has_masks()) check_outlines(options, data);
  for (const std::string& folder : data.folders) refuse_inside(arguments.out, folder);
  if (start.model) inherit_from(start.model->info, data);
  fit_to_time(options, runtime, data, arguments, since_start);
  Plan plan = make_plan(options, data.train);
  plan.class_weights = weigh_classes(options.train, data);
  describe_run(options, plan, runtime, data);
  TrainingState state(options, plan, runtime, data, compression(options.compress));
  const Trainer trainer{options, plan, runtime, data, nullptr, state};
  if (comm::is_first()) {
    if (!start.resumes) load_weights(start.model, options.train.load, state);
    make_paths_absolute(options);
    lead(trainer, start, arguments);
  } else {
    follow(trainer);
  }
  return kSuccess;
}

}  // namespace boxwright::cli
