#pragma once

#include "engine/events.h"
#include "engine/optimizer.h"
#include "models/presets.h"

namespace boxwright {

// A whole training step: forward, loss, backward and the optimiser.
class Learner {
 public:
  enum class Outcome : uint8_t {
    learnt,
    overflowed,  // fp16's gradients did, so the loss scale is now lower.
    not_finite,
  };

  struct Result {
    Outcome outcome = Outcome::learnt;
    Losses losses;
  };

  Learner(const Network& network, const OptimizerOptions& options, at::ScalarType precision);

  // Takes one step on the mean of the parts' gradients. Unless it learns, the weights, their
  // statistics and the optimiser stay as they were.
  Result step(std::span<const Batch> parts, double lr, Laps& laps);

  Parameters state() const;

 private:
  double loss_scale() const;
  void adjust_loss_scale(Outcome outcome) const;

  const Network& network_;
  Optimizer optimizer_;
  at::ScalarType precision_;
  std::vector<at::Tensor> statistics_;
  at::Tensor loss_scale_ = at::scalar_tensor(1 << 14);
  at::Tensor steps_at_scale_ = at::zeros({});
};

// Moves `average` towards `current`. The decay rises to its limit with the steps taken, so that
// the average always spans about the last tenth of the run.
void update_average(const Parameters& average, const Parameters& current, int64_t steps_taken,
                    double highest_decay);

}  // namespace boxwright
