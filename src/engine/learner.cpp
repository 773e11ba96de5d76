#include "engine/learner.h"

#include <c10/core/GradMode.h>

namespace boxwright {

Losses Learner::step(const Batch& batch, double rate_share) {
  const Model& model = *network_.model;
  const NamedTensors terms = model.loss(model.forward(batch, {true, precision_}), batch.targets);
  at::Tensor total;
  for (const auto& [name, term] : terms) total = total.defined() ? total + term : term;
  total.backward();
  optimizer_.step(rate_share);

  Losses losses;
  for (const auto& [name, term] : terms) losses[name] = term.item<double>();
  return losses;
}

void update_average(const Parameters& average, const Parameters& current, int64_t steps_taken,
                    double highest_decay) {
  const c10::NoGradGuard no_gradients;
  const auto earlier = static_cast<double>(steps_taken - 1);
  const double decay = std::min(highest_decay, earlier / (earlier + 10));
  for (size_t i = 0; i < average.size(); ++i) average[i].tensor.lerp_(current[i].tensor, 1 - decay);
}

}  // namespace boxwright
