#pragma once

#include "comm/gradients.h"
#include "engine/events.h"
#include "engine/hook.h"
#include "engine/options.h"
#include "engine/step_graphs.h"

namespace boxwright {

// A whole training step: forward, loss, backward, the optimiser and the average of the weights.
// The device decides everything within it, and the host reads one result at its end.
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

  // The networks are on the runtime's device. `average` may be null.
  Learner(const Network& network, const Network* average, const RunOptions& options,
          const Runtime& runtime, Hooks hooks = {});

  // Takes the run's step of this number, on the mean of the parts' gradients. Each rank gives its
  // share of each part, and all get the same result. Unless it learns, the weights, their
  // statistics, their average and the optimiser stay as they were.
  Result step(std::span<const Batch> parts, int64_t number, double lr, Laps& laps);

  // Whether every hook has done to the network what it is for.
  bool is_settled(int64_t steps_taken) const;
  Parameters state() const;

 private:
  // Each returns the losses, in the order of `loss_names_`. `learn` adds the outcome.
  at::Tensor learn(std::span<const Batch> parts, Laps& laps);
  at::Tensor find_gradients(std::span<const Batch> parts, const at::Tensor& scale, Laps& laps);
  void adjust_loss_scale(const at::Tensor& has_learnt, const at::Tensor& has_overflowed) const;

  const Network& network_;
  at::Tensor average_;
  double highest_decay_;
  bool shares_norms_;
  at::ScalarType precision_;
  bool tunes_convolutions_;
  Hooks hooks_;
  Optimizer optimizer_;
  comm::GradientSums gradient_sums_;
  std::optional<StepGraphs> graphs_;
  std::vector<std::string> loss_names_;
  at::Tensor lr_;
  at::Tensor loss_scale_;
  at::Tensor steps_at_scale_;
};

// How far the average moves towards the weights. Its decay rises to the limit with the steps taken,
// so that it always spans about the last tenth of the run.
at::Tensor share_in_average(const at::Tensor& steps_taken, double highest_decay);

}  // namespace boxwright
