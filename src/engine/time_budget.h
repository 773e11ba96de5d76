#pragma once

#include "core/stopwatch.h"
#include "engine/hook.h"
#include "engine/options.h"
#include "engine/runtime.h"

namespace boxwright {

// The steps that fit into what is left of `train.time`, with their evaluations. It times a few of
// each on a network that it then throws away. All ranks get the same number.
int steps_within_time(RunOptions options, const Runtime& runtime, const TrainingData& data,
                      const HookMaker& make_hooks, const Stopwatch& since_start);

}  // namespace boxwright
