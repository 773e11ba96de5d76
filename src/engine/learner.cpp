#include "engine/learner.h"

#include <c10/core/GradMode.h>

#include "ops/dispatch.h"

namespace boxwright {

Learner::Learner(const Network& network, const OptimizerOptions& options, at::ScalarType precision)
    : network_(network), optimizer_(network.parameters, options), precision_(precision) {
  for (const Parameter& parameter : network.parameters) {
    if (parameter.role == Role::statistic) statistics_.push_back(parameter.tensor);
  }
}

Learner::Result Learner::step(std::span<const Batch> parts, double lr, Laps& laps) {
  const Model& model = *network_.model;
  const double share = 1 / static_cast<double>(parts.size());
  const at::Tensor earlier_statistics = at::cat(statistics_);
  // At a momentum of 0.003, the first statistics would still spoil evaluations after 1,000 steps.
  const ops::LeastMomentumScope early(10 / (optimizer_.steps_taken() + 100));
  Result result;
  for (const Batch& part : parts) {
    const NamedTensors outputs = model.forward(part, {true, precision_});
    laps.end("forward");
    at::Tensor total;
    for (const auto& [name, term] : model.loss(outputs, part.targets)) {
      total = total.defined() ? total + term : term;
      result.losses[name] += share * term.item<double>();
    }
    laps.end("loss");
    (total * (share * loss_scale())).backward();
    laps.end("backward");
  }
  if (const auto penalty = optimizer_.add_penalty(loss_scale()))
    result.losses["regularization"] = *penalty;

  // An activation can clamp a NaN away, so a finite loss does not vouch for the statistics.
  if (!std::isfinite(total_of(result.losses)) ||
      !at::cat(statistics_).isfinite().all().item<bool>()) {
    result.outcome = Outcome::not_finite;
  } else if (!optimizer_.step(lr, loss_scale())) {
    result.outcome = loss_scale() > 1 ? Outcome::overflowed : Outcome::not_finite;
  }
  optimizer_.clear_gradients();
  adjust_loss_scale(result.outcome);
  if (result.outcome != Outcome::learnt) {
    for (int64_t start = 0; const at::Tensor& tensor : statistics_) {
      tensor.copy_(earlier_statistics.narrow(0, start, tensor.numel()));
      start += tensor.numel();
    }
  }
  laps.end("optimizer");
  return result;
}

Parameters Learner::state() const {
  Parameters state = optimizer_.state();
  state.insert(state.end(), {{"loss_scale", loss_scale_}, {"steps_at_scale", steps_at_scale_}});
  return state;
}

double Learner::loss_scale() const {
  return precision_ == at::kHalf ? loss_scale_.item<double>() : 1;
}

// It stays as high as it can, since small gradients vanish in fp16.
void Learner::adjust_loss_scale(Outcome outcome) const {
  constexpr double kStepsToDouble = 2000;
  if (precision_ != at::kHalf || outcome == Outcome::not_finite) return;
  if (outcome == Outcome::learnt && steps_at_scale_.add_(1).item<double>() < kStepsToDouble) return;
  loss_scale_.mul_(outcome == Outcome::learnt ? 2 : 0.5);
  steps_at_scale_.zero_();
}

void update_average(const Parameters& average, const Parameters& current, int64_t steps_taken,
                    double highest_decay) {
  const c10::NoGradGuard no_gradients;
  const auto earlier = static_cast<double>(steps_taken - 1);
  const double decay = std::min(highest_decay, earlier / (earlier + 10));
  for (size_t i = 0; i < average.size(); ++i) average[i].tensor.lerp_(current[i].tensor, 1 - decay);
}

}  // namespace boxwright
