#pragma once

#include "engine/learner.h"
#include "engine/model_file.h"
#include "engine/plan.h"
#include "engine/run_folder.h"

namespace boxwright {

// All of a run's state that is not a tensor. Its step also decides its random numbers and its
// place in the data.
struct Counters {
  Summary summary;
  uint64_t starting_weights = 0;  // Their hash.
  int64_t evaluated_step = 0;
  int evaluations_without_gain = 0;
  int plateaus = 0;
  int bad_steps_in_a_row = 0;
  std::vector<size_t> bad_images;
  Losses loss_sums;  // Since the last interval.
  int steps_summed = 0;
  LogLengths logs;
  int ranks = 1;

  bool is_finished() const {
    return summary.stopped_early || evaluated_step == summary.progress.steps;
  }
};

// What a checkpoint says, beside its tensors and the model's metadata.
struct CheckpointHeader {
  explicit CheckpointHeader(const TensorFile& checkpoint, const fs::path& file);

  Counters counters;
  Settings options;
  Settings data;  // TrainingData::identity.
};

// Everything that the next step depends on.
struct TrainingState {
  // With random weights.
  TrainingState(const RunOptions& options, const Plan& plan, const Runtime& runtime,
                const TrainingData& data, const HookMaker& make_hooks = {});
  TrainingState(const TrainingState&) = delete;  // The learner refers to the network.
  TrainingState& operator=(const TrainingState&) = delete;

  // Takes the network's weights as the run's first.
  void begin();
  // Only the first rank reads weights and checkpoints, so the machines need share no folder.
  void take_from_first_rank();
  void keep_as_best(const EvaluationEvent& event);
  bool has_best() const { return counters.summary.best.progress.step > 0; }

  // A checkpoint is also a model file, of the averaged weights.
  TensorFile to_checkpoint(const RunOptions& options, const TrainingData& data) const;
  void restore(const TensorFile& checkpoint, const fs::path& file);

  Network network;
  TrainedModel averaged;
  TrainedModel best;  // The average as it was at `counters.summary.best`.
  Learner learner;
  Counters counters;

 private:
  Parameters tensors() const;
};

}  // namespace boxwright
