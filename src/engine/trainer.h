#pragma once

#include "engine/batches.h"
#include "engine/training_state.h"

namespace boxwright {

using Listeners = std::span<const std::unique_ptr<Listener>>;

// The one training loop. It knows a model only through Model, and its outputs only as listeners.
struct Trainer {
  const RunOptions& options;
  const Plan& plan;
  const Runtime& runtime;
  const TrainingData& data;
  const RunFolder* folder;  // Null in all ranks but the first, as only that one writes.
  TrainingState& state;

  // Goes on from the state to the run's end. Throws if a stop is requested, once it has saved.
  void run(Listeners listeners) const;
  void save_checkpoint() const;
};

}  // namespace boxwright
