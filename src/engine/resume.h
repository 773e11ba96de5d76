#pragma once

#include "engine/trainer.h"

namespace boxwright {

// Restores the trainer's state from the newest whole checkpoint, and cuts the folder back to it.
// Throws, and changes nothing, if the run had other data or other options that affect results.
void resume(const Trainer& trainer);

// Whether the folder holds an unfinished run that starting again would only repeat.
bool holds_same_unfinished_run(const Trainer& trainer);

// The steps of `train.time` at the pace that the folder's run timed, if it is to go on; else 0.
int steps_fitted_before(const fs::path& run, RunOptions options, const TrainingData& data,
                        bool overwrite);

}  // namespace boxwright
