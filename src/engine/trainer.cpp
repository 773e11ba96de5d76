#include "engine/trainer.h"

#include <set>

#include "comm/values.h"
#include "core/error.h"
#include "core/log.h"
#include "core/stop_signal.h"
#include "core/text.h"
#include "engine/validation.h"

namespace boxwright {
namespace {

class Loop : private Trainer {
 public:
  Loop(const Trainer& trainer, Listeners listeners)
      : Trainer(trainer),
        listeners_(listeners),
        batches_(data.train, options, plan, progress_.step, runtime.loader_threads,
                 runtime.device) {}

  void run_to_end() {
    summary_.laps.lap = {};
    tell(&Listener::on_start, summary_);
    while (!counters_.is_finished()) {
      if (comm::any(stop_is_requested())) {
        save();
        comm::barrier();
        throw Failure("Stopped at step {} of {}, and saved. The same command resumes the run.",
                      progress_.step, plan.steps);
      }
      if (is_evaluation_due()) {
        evaluate();
      } else {
        step();
        if (is_checkpoint_due()) save();
      }
    }
    if (!state.has_best())
      throw Failure(
          "No evaluation gave a finite loss, so there is no model. Start again with a lower --lr.");
    tell(&Listener::on_finish, summary_);
  }

 private:
  bool is_evaluation_due() const {
    return counters_.evaluated_step < progress_.step &&
           (progress_.step % plan.eval_every_steps == 0 || progress_.step == plan.steps);
  }

  // An evaluation ends in a checkpoint of its own.
  bool is_checkpoint_due() const {
    const CheckpointOptions& wanted = options.checkpoint;
    return !is_evaluation_due() &&
           ((wanted.every_steps > 0 && progress_.step % wanted.every_steps == 0) ||
            (wanted.every_seconds > 0 && since_saving_.seconds() >= wanted.every_seconds));
  }

  void step() {
    const StepData input = batches_.next();
    // A GPU that waits for a rank whose disk has hung would keep the timeout from being seen.
    if (!runtime.device.is_cpu()) comm::barrier();
    summary_.laps.end("data");
    const double lr =
        options.optimizer.lr_for(plan.batch) * schedule_(progress_.step, counters_.plateaus);
    const auto [outcome, losses] =
        state.learner.step(input.parts, progress_.step, lr, summary_.laps);
    ++progress_.step;
    if (outcome != Learner::Outcome::learnt) {
      ++summary_.skipped_steps;
      if (outcome == Learner::Outcome::not_finite) count_bad_step(comm::joined(input.images));
      return;
    }
    counters_.bad_steps_in_a_row = 0;
    counters_.bad_images.clear();
    report_step({current_progress(), losses, lr});
  }

  void count_bad_step(std::span<const size_t> images) {
    constexpr int kMostInARow = 5;
    note("Step {} gave numbers that are not finite, and was skipped.", progress_.step);
    counters_.bad_images.insert(counters_.bad_images.end(), images.begin(), images.end());
    if (++counters_.bad_steps_in_a_row < kMostInARow) return;
    std::vector<std::string> files;
    for (const size_t image : std::set(counters_.bad_images.begin(), counters_.bad_images.end()))
      files.push_back(data.train[image].file);
    throw Failure(
        "{} steps in a row were not finite, so the run has stopped. Its model and checkpoints are "
        "whole. Start again with a lower --lr, or check these images: {}",
        kMostInARow, join(files, 200));
  }

  void report_step(StepEvent event) {
    constexpr int kStepsPerInterval = 10;
    tell(&Listener::on_step, event);
    for (const auto& [name, value] : event.losses) counters_.loss_sums[name] += value;
    if (++counters_.steps_summed < kStepsPerInterval && progress_.step < plan.steps) return;
    for (auto& [name, value] : event.losses)
      value = counters_.loss_sums[name] / counters_.steps_summed;
    counters_.loss_sums.clear();
    counters_.steps_summed = 0;
    tell(&Listener::on_interval, event);
  }

  void evaluate() {
    std::optional<EvaluationEvent> event =
        validate(state.averaged, data.val, runtime, options.report.voc);
    summary_.laps.end("evaluating");
    if (!event) return;
    event->progress = current_progress();
    counters_.evaluated_step = progress_.step;
    const bool is_settled = state.learner.is_settled(progress_.step);
    const bool may_be_kept = is_settled && std::isfinite(total_of(event->losses));
    if (is_settled) count_gain(may_be_kept && event->score() > summary_.best.score());
    // Of equals the later has learnt more, which a small validation set often cannot show.
    event->is_best = may_be_kept && event->score() >= summary_.best.score();
    state.averaged.info.threshold = event->evaluation.threshold();
    if (event->is_best) {
      state.keep_as_best(*event);
      if (folder != nullptr) save_model(folder->path / kModelFileName, state.best);
      summary_.laps.end("saving");
    }
    tell(&Listener::on_evaluation, *event);
    save();
  }

  void count_gain(bool has_gained) {
    int& stale = counters_.evaluations_without_gain;
    stale = has_gained ? 0 : stale + 1;
    if (stale == 0) return;
    if (stale % options.schedule.patience == 0) ++counters_.plateaus;
    summary_.stopped_early = stale == options.train.patience && progress_.step < plan.steps;
  }

  void save() {
    current_progress();
    save_checkpoint();
    summary_.laps.end("saving");
    since_saving_ = {};
  }

  const Progress& current_progress() {
    const auto steps = static_cast<double>(progress_.step);
    progress_.epoch = steps * plan.epochs_per_step;
    progress_.seconds = summary_.laps.total();
    progress_.images_per_second =
        steps * plan.batch / (progress_.seconds - summary_.laps.of("evaluating"));
    return progress_;
  }

  template <class Event>
  void tell(void (Listener::*receive)(const Event&), const Event& event) {
    for (const auto& listener : listeners_) (*listener.*receive)(event);
    summary_.laps.end("reporting");
  }

  Counters& counters_ = state.counters;
  Summary& summary_ = counters_.summary;
  Progress& progress_ = summary_.progress;
  Schedule schedule_ = make_schedule(options.schedule, plan.steps);
  Listeners listeners_;
  TrainingBatches batches_;
  Stopwatch since_saving_;
};

}  // namespace

void Trainer::run(Listeners listeners) const { Loop(*this, listeners).run_to_end(); }

void Trainer::save_checkpoint() const {
  if (folder == nullptr) return;
  state.counters.logs = folder->mark_logs();
  write_checkpoint(folder->path, state.counters.summary.progress.step,
                   state.to_checkpoint(options, data), options.checkpoint.keep);
}

}  // namespace boxwright
