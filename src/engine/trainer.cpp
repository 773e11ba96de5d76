#include "engine/trainer.h"

#include "core/error.h"
#include "core/stopwatch.h"
#include "engine/evaluate.h"
#include "weights/load.h"

namespace boxwright {
namespace {

double score_of(const Evaluation& evaluation) {
  return evaluation.figures.empty() ? -1 : evaluation.figures[0].value.value_or(0);
}

}  // namespace

Trainer::Trainer(const RunOptions& options, const Plan& plan, const Runtime& runtime,
                 const TrainingData& data)
    : options_(options),
      plan_(plan),
      runtime_(runtime),
      data_(data),
      network_(options.model, data.classes.size(), options.train.seed),
      learner_(network_, options.optimizer, runtime.precision),
      averaged_{{options.model, data.classes, plan.canvas, {}, data.holdout},
                Network(options.model, data.classes.size(), options.train.seed)} {
  load_starting_weights(options.model, network_.parameters);
  summary_.progress.steps = plan.steps;
}

Summary Trainer::run(const fs::path& model_file, std::span<Listener* const> listeners) {
  TrainingBatches batches(data_.train, options_, plan_, runtime_.loader_threads);
  const Progress& progress = summary_.progress;
  while (progress.step < plan_.steps) {
    const StepEvent stepped = step(batches);
    for (Listener* listener : listeners) listener->on_step(stepped);
    if (progress.step % plan_.eval_every_steps == 0 || progress.step == plan_.steps) {
      const EvaluationEvent evaluated = validate(model_file);
      for (Listener* listener : listeners) listener->on_evaluation(evaluated);
    }
  }
  for (Listener* listener : listeners) listener->on_finish(summary_);
  return summary_;
}

StepEvent Trainer::step(TrainingBatches& batches) {
  Progress& progress = summary_.progress;
  const Stopwatch stopwatch;
  const Batch batch = batches.next();
  summary_.seconds_waiting_for_data += stopwatch.seconds();
  const double rate_share = options_.schedule.rate_share(progress.step++, plan_.steps);
  StepEvent event{
      {}, learner_.step(batch, rate_share), options_.optimizer.lr.value_or(0) * rate_share};
  if (!std::isfinite(event.total_loss())) {
    throw Failure(
        "The loss at step {} is not a finite number. Lower --lr. Any model saved so far is kept.",
        progress.step);
  }
  update_average(averaged_.network.parameters, network_.parameters, progress.step,
                 options_.train.ema);

  progress.epoch = static_cast<double>(progress.step) * plan_.epochs_per_step;
  progress.seconds += stopwatch.seconds();
  summary_.images_per_second = static_cast<double>(progress.step * plan_.batch) /
                               (progress.seconds - summary_.seconds_evaluating);
  event.progress = progress;
  event.images_per_second = summary_.images_per_second;
  return event;
}

EvaluationEvent Trainer::validate(const fs::path& model_file) {
  const Stopwatch stopwatch;
  const auto predictor = make_native_predictor(averaged_, runtime_.precision);
  EvaluationEvent event{{}, evaluate(*predictor, data_.val, runtime_.threads)};
  // Of equals the later has learnt more, which a small validation set often cannot show.
  event.is_best = score_of(event.evaluation) >= score_of(summary_.best.evaluation);
  if (event.is_best) {
    averaged_.info.threshold = event.evaluation.best_f1_threshold;
    save_model(model_file, averaged_);
  }
  const double seconds = stopwatch.seconds();
  summary_.seconds_evaluating += seconds;
  summary_.progress.seconds += seconds;
  event.progress = summary_.progress;
  if (event.is_best) summary_.best = event;
  return event;
}

}  // namespace boxwright
