#include "engine/resume.h"

#include <ranges>

#include "core/duration.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace boxwright {
namespace {

std::pair<int64_t, TensorFile> read_newest_whole(const std::map<int64_t, fs::path>& files,
                                                 const fs::path& run) {
  for (const auto& [step, file] : std::views::reverse(files)) {
    try {
      return {step, read_checkpoint(file)};
    } catch (const InputError& error) {
      note("Passing over a checkpoint: {}", error.what());
    }
  }
  throw InputError("No checkpoint in {} is whole. Restore one, or add --overwrite to start again.",
                   run);
}

std::optional<CheckpointHeader> newest_header(const fs::path& run) {
  const std::map<int64_t, fs::path> files = list_checkpoints(run);
  try {
    const auto [step, checkpoint] = read_newest_whole(files, run);
    return CheckpointHeader(checkpoint, files.at(step));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string change_of(const std::string& key, const Settings& before, const std::string& now) {
  const Setting* was = find_setting(before, key);
  if (was == nullptr || was->value == now) return "";
  const auto shown = [](const std::string& value) { return value.empty() ? "empty" : value; };
  return formatted("\n  {}: was {}, is {}", key, shown(was->value), shown(now));
}

struct Changes {
  std::string to_results;
  std::string to_rounding;
  bool is_longer = false;
  bool is_more_patient = false;
};

Changes compare(const CheckpointHeader& header, RunOptions options, const Plan& plan,
                const TrainingData& data) {
  Changes changes;
  for (const Setting& fact : data.identity)
    changes.to_results += change_of(fact.key, header.data, fact.value);
  // The `auto` options that follow from other data would only bury the cause.
  if (!changes.to_results.empty()) return changes;

  // Reading them anew gives options that are newer than the checkpoint their defaults.
  const RunOptions earlier(header.options, data.task);
  const Settings before = settings_of(earlier);
  changes.is_longer = plan.steps > header.counters.summary.progress.steps;
  changes.is_more_patient =
      earlier.train.patience > 0 &&
      (options.train.patience == 0 || options.train.patience > earlier.train.patience);

  changes.to_rounding = change_of("ranks", {{"ranks", std::to_string(header.counters.ranks)}},
                                  std::to_string(comm::place().ranks));

  Schema schema;
  options.describe(schema);
  for (const Field& field : schema.fields()) {
    const std::string& key = field.key();
    const bool is_of_length =
        key == "train.epochs" || key == "train.steps" || key == "train.eval_every_steps";
    const bool is_a_place =
        key == "data.path" || key == "data.val" || key == "data.format" || key == "data.label_map";
    const bool only_extends =
        (is_of_length && changes.is_longer) || (key == "train.patience" && changes.is_more_patient);
    // Time counts only through the steps that it gave.
    if (is_a_place || only_extends || key == "train.time" || !field.applies()) continue;
    if (field.affects_results()) {
      changes.to_results += change_of(key, before, field.value());
    } else if (key == "runtime.threads" || key == "runtime.precision" || key == "runtime.device") {
      changes.to_rounding += change_of(key, before, field.value());
    }
  }
  return changes;
}

void restore_model_file(const Trainer& trainer) {
  const fs::path file = trainer.folder->path / kModelFileName;
  if (!trainer.state.has_best()) return;
  try {
    load_model(file);
    // In an unfinished run it may be from steps that are about to be taken again.
    if (trainer.state.counters.is_finished()) return;
  } catch (const InputError&) {
    note("{} is missing or damaged, and is written again from the checkpoint.", file);
  }
  save_model(file, trainer.state.best);
}

}  // namespace

void resume(const Trainer& trainer) {
  const fs::path& run = trainer.folder->path;
  const std::map<int64_t, fs::path> files = list_checkpoints(run);
  const auto [step, checkpoint] = read_newest_whole(files, run);
  const Changes changes = compare(CheckpointHeader(checkpoint, files.at(step)), trainer.options,
                                  trainer.plan, trainer.data);
  if (!changes.to_results.empty()) {
    throw InputError(
        "{0} holds a run that differs from this one:{1}\nChoose another --out, or add --overwrite "
        "to "
        "start again. `boxwright train --out {0}` goes on with the run's own options.",
        run, changes.to_results);
  }

  trainer.state.restore(checkpoint, files.at(step));
  Counters& counters = trainer.state.counters;
  counters.ranks = comm::place().ranks;
  int64_t& steps = counters.summary.progress.steps;
  if (changes.is_longer) {
    note("The run grows from {} steps to {}, and its schedule is stretched to fit.", steps,
         trainer.plan.steps);
    steps = trainer.plan.steps;
    counters.evaluations_without_gain = 0;
  }
  if (changes.is_longer || changes.is_more_patient) counters.summary.stopped_early = false;
  for (const auto& [later, damaged] : std::ranges::subrange(files.upper_bound(step), files.end()))
    fs::rename(damaged, formatted("{}.damaged", damaged));
  restore_model_file(trainer);
  if (counters.is_finished() && fs::exists(run / kSummaryFileName)) return;

  note("Resuming from step {} of {}", step, steps);
  if (!changes.to_rounding.empty())
    note("From here on, results will differ by rounding from an unbroken run's:{}",
         changes.to_rounding);
  fs::remove(run / kSummaryFileName);
  trainer.folder->cut_logs_back(counters.logs);
}

bool holds_same_unfinished_run(const Trainer& trainer) {
  const fs::path& run = trainer.folder->path;
  const auto header = fs::exists(run / kSummaryFileName) ? std::nullopt : newest_header(run);
  if (!header) return false;
  const Changes changes = compare(*header, trainer.options, trainer.plan, trainer.data);
  return changes.to_results.empty() && !changes.is_longer &&
         header->counters.starting_weights == trainer.state.counters.starting_weights;
}

int steps_fitted_before(const fs::path& run, RunOptions options, const TrainingData& data,
                        bool overwrite) {
  const auto header =
      overwrite && fs::exists(run / kSummaryFileName) ? std::nullopt : newest_header(run);
  const Setting* time = header ? find_setting(header->options, "train.time") : nullptr;
  const std::optional<double> before = time != nullptr ? parse_duration(time->value) : std::nullopt;
  if (!header || !before) return 0;
  const double growth = parse_duration(options.train.time).value_or(0) / *before;
  const auto stored = static_cast<double>(header->counters.summary.progress.steps);
  const int steps = static_cast<int>(std::min<double>(std::ceil(stored * growth), INT_MAX));
  if (!overwrite) return steps;
  options.train.steps = steps;
  const Plan plan = make_plan(options, data.train);
  return growth == 1 && compare(*header, options, plan, data).to_results.empty() ? steps : 0;
}

}  // namespace boxwright
