#pragma once

#include "engine/optimizer.h"
#include "models/presets.h"

namespace boxwright {

using Losses = std::map<std::string, double>;

// A whole training step: forward, loss, backward and the optimiser.
class Learner {
 public:
  Learner(const Network& network, const OptimizerOptions& options, at::ScalarType precision)
      : network_(network), optimizer_(network.parameters, options), precision_(precision) {}

  Losses step(const Batch& batch, double rate_share);

 private:
  const Network& network_;
  Optimizer optimizer_;
  at::ScalarType precision_;
};

// Moves `average` towards `current`. The decay rises to its limit with the steps taken, so that
// the average always spans about the last tenth of the run.
void update_average(const Parameters& average, const Parameters& current, int64_t steps_taken,
                    double highest_decay);

}  // namespace boxwright
