#include "engine/training_state.h"

#include "comm/tensors.h"
#include "comm/values.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/json.h"
#include "core/text.h"
#include "engine/prediction_json.h"
#include "models/initializers.h"
#include "weights/load.h"

namespace boxwright {

namespace {

Network placed(Network network, const Runtime& runtime) {
  network.move_to(runtime.device, runtime.precision);
  return network;
}

Network first_network(const RunOptions& options, size_t classes) {
  const Freezing& freezing = options.train.freezing;
  Network network(options.model, classes, options.train.seed, options.freezing());
  for (const std::string& pattern : options.train.frozen_if_pretrained)
    require_match(network.parameters, pattern, "train.freeze_pretrained");
  for (const std::string& pattern : freezing.any)
    require_match(network.parameters, pattern, "train.freeze");
  Parameters norms = network.parameters;
  std::erase_if(norms, [](const Parameter& one) { return one.role != Role::statistic; });
  for (const std::string& pattern : freezing.in_norms)
    require_match(norms, pattern, "train.freeze_norm");
  initialize(network.parameters, options.train.initializers, options.train.seed);
  return network;
}

}  // namespace

// These names are stored in checkpoints. A field that an older one lacks takes its default.
#define BOXWRIGHT_STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
BOXWRIGHT_STORED(Box, x, y, width, height)
BOXWRIGHT_STORED(Figure, name, value, reason)
BOXWRIGHT_STORED(ClassFigures, name, examples, figures, precisions)
BOXWRIGHT_STORED(OperatingPoint, threshold, precision, recall)
BOXWRIGHT_STORED(Scores, figures, per_class)
BOXWRIGHT_STORED(Evaluation, figures, per_class, mask, best_f1, operating_points)
BOXWRIGHT_STORED(Pairing, truth, predicted, truth_box, predicted_box, score, predicted_mask)
BOXWRIGHT_STORED(ImagePairings, image, pairings)
BOXWRIGHT_STORED(Diagnosis, confusion, worst)
BOXWRIGHT_STORED(Progress, step, steps, epoch, seconds, images_per_second)
BOXWRIGHT_STORED(EvaluationEvent, progress, evaluation, diagnosis, is_best)
BOXWRIGHT_STORED(Laps, seconds)
BOXWRIGHT_STORED(Summary, progress, best, laps, skipped_steps, stopped_early)
BOXWRIGHT_STORED(Counters, summary, starting_weights, evaluated_step, evaluations_without_gain,
                 plateaus, bad_steps_in_a_row, bad_images, loss_sums, steps_summed, logs, ranks)
BOXWRIGHT_STORED(Setting, key, value)

CheckpointHeader::CheckpointHeader(const TensorFile& checkpoint, const fs::path& file) {
  read_model_info(checkpoint.metadata, file);  // Refuses a later format.
  const Json run = Json::parse(checkpoint.metadata.at("run"));
  run.at("counters").get_to(counters);
  run.at("options").get_to(options);
  run.at("data").get_to(data);
  for (Setting& setting : options) setting.origin = file;
}

TrainingState::TrainingState(const RunOptions& options, const Plan& plan, const Runtime& runtime,
                             const TrainingData& data, const HookMaker& make_hooks)
    : network(placed(first_network(options, data.classes.size()), runtime)),
      averaged{{options.model, data.classes, plan.canvas, {}, data.holdout},
               placed(Network(options.model, data.classes.size(), /*seed=*/0), runtime)},
      best{averaged.info, placed(Network(options.model, data.classes.size(), /*seed=*/0), runtime)},
      learner(network, &averaged.network, options, runtime,
              make_hooks ? make_hooks(network, averaged.network, plan.steps) : Hooks()) {
  counters.ranks = comm::place().ranks;
  counters.summary.progress.steps = plan.steps;
}

void TrainingState::begin() {
  averaged.network.values.copy_(network.values);
  for (const Parameter& one : network.parameters) {
    const at::Tensor values = one.tensor.detach().cpu();
    counters.starting_weights +=
        hash_bytes({static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
  }
}

void TrainingState::take_from_first_rank() {
  for (const Parameter& one : tensors()) comm::copy_from_first(one.tensor);
  counters = comm::first_ranks(counters);
}

void TrainingState::keep_as_best(const EvaluationEvent& event) {
  best.network.values.copy_(averaged.network.values);
  counters.summary.best = event;
  best.info.threshold = event.evaluation.threshold();
}

Parameters TrainingState::tensors() const {
  Parameters all = averaged.network.parameters;
  for (const Parameter& one : network.parameters)
    all.push_back({"current." + one.name, one.tensor});
  for (const Parameter& one : best.network.parameters)
    all.push_back({"best." + one.name, one.tensor});
  for (const Parameter& one : learner.state()) all.push_back({"optimizer." + one.name, one.tensor});
  return all;
}

TensorFile TrainingState::to_checkpoint(const RunOptions& options, const TrainingData& data) const {
  TensorFile contents{{}, to_metadata(averaged.info)};
  contents.metadata["run"] =
      to_line({{"counters", counters}, {"options", settings_of(options)}, {"data", data.identity}});
  for (const Parameter& one : tensors()) contents.tensors[one.name] = one.tensor;
  return contents;
}

void TrainingState::restore(const TensorFile& checkpoint, const fs::path& file) {
  const std::vector<std::string> problems = copy_tensors(checkpoint, tensors());
  if (!problems.empty())
    throw InputError("{} does not fit the model: {}.", file, join(problems, 2));
  averaged.info = read_model_info(checkpoint.metadata, file);
  counters = CheckpointHeader(checkpoint, file).counters;
  best.info = averaged.info;
  best.info.threshold = counters.summary.best.evaluation.threshold();
}

}  // namespace boxwright
