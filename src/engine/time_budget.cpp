#include "engine/time_budget.h"

#include "comm/values.h"
#include "core/duration.h"
#include "core/error.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "core/text.h"
#include "engine/batches.h"
#include "engine/prediction_stream.h"
#include "engine/training_state.h"
#include "engine/validation.h"

namespace boxwright {
namespace {

void end_if_stopped() {
  if (comm::any(stop_is_requested()))
    throw Failure("Stopped before the run's length was chosen. Nothing was changed.");
}

double seconds_per_step(TrainingState& state, TrainingBatches& batches, double seconds_to_spend) {
  constexpr int kWarmUpSteps = 2;
  constexpr int kLeastSteps = 3;
  int64_t number = 0;
  Laps laps;
  const auto step = [&] {
    end_if_stopped();
    state.learner.step(batches.next().parts, number++, /*lr=*/0, laps);
  };
  // A GPU takes some steps more to tune its convolutions and record its graph.
  const Stopwatch warming_up;
  while (comm::any(number < kWarmUpSteps || warming_up.seconds() < seconds_to_spend / 3)) step();
  const int64_t first = number;
  const Stopwatch timing;
  while (comm::any(number < first + kLeastSteps || timing.seconds() < seconds_to_spend * 2 / 3))
    step();
  return timing.seconds() / static_cast<double>(number - first);
}

double seconds_per_evaluation(const TrainedModel& model, const Images& images,
                              const Runtime& runtime) {
  // Enough to keep every thread busy, as a whole evaluation does.
  const size_t batches = size_t{2} * std::max(runtime.threads, runtime.device.is_cpu() ? 2 : 16);
  const auto sampled = static_cast<ptrdiff_t>(
      std::min(images.size(), batches * kPredictionBatch * comm::place().ranks));
  const Stopwatch timing;
  validate(model, {images.begin(), images.begin() + sampled}, runtime, /*with_voc=*/false);
  end_if_stopped();
  return timing.seconds() * static_cast<double>(images.size()) / static_cast<double>(sampled);
}

}  // namespace

int steps_within_time(RunOptions options, const Runtime& runtime, const TrainingData& data,
                      const HookMaker& make_hooks, const Stopwatch& since_start) {
  constexpr double kShareForTiming = 0.02;
  constexpr double kMostSecondsOfTiming = 60;
  constexpr double kShareToFill = 0.96;  // Saving takes some, and a machine's pace varies.
  if (options.schedule.kind == ScheduleOptions::Kind::phases)
    throw InputError(
        "A schedule in phases, such as a pipeline.config's, has its own steps and cannot be fitted "
        "to --time. Give --steps.");
  const double budget = parse_duration(options.train.time).value_or(0);
  const std::optional<int> interval = options.train.eval_every_steps;
  options.train.steps = INT_MAX;
  const Plan plan = make_plan(options, data.train);
  // As in a run of one step, hooks are at work from the start, so steps are timed at their slowest.
  TrainingState state(options, plan, runtime, data,
                      [&](const Network& network, const Network& average, int64_t /*steps*/) {
                        return make_hooks(network, average, 1);
                      });
  state.begin();
  const double step = [&] {
    TrainingBatches batches(data.train, options, plan, /*first_step=*/0, runtime.loader_threads,
                            runtime.device);
    return seconds_per_step(state, batches,
                            std::min(kShareForTiming * budget, kMostSecondsOfTiming));
  }();
  const double evaluation = seconds_per_evaluation(state.averaged, data.val, runtime);

  const double left = kShareToFill * budget - since_start.seconds();
  const double steps =
      comm::first_ranks(interval ? (left - evaluation) / (step + evaluation / *interval)
                                 : (left - kUsualEvaluations * evaluation) / step);
  if (steps < 1) {
    throw InputError(
        "No step fits into {}: starting took {:.1f} s, a step takes {:.2f} s and an evaluation "
        "{:.1f} s. Raise --time, or choose a smaller --size or model.",
        options.train.time, since_start.seconds(), step, evaluation);
  }
  const int whole = static_cast<int>(std::min<double>(steps, INT_MAX));
  note("Time: {} holds {} of {:.3f} s", options.train.time, count_of(whole, "step"), step);
  return whole;
}

}  // namespace boxwright
