#include "engine/optimizer.h"

#include <c10/core/GradMode.h>

namespace boxwright {
namespace {

constexpr double kSquaresDecay = 0.99;
constexpr double kAdamEpsilon = 1e-8;

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& values) {
  std::vector<at::Tensor> gradients;
  gradients.reserve(values.size());
  for (const at::Tensor& value : values) gradients.push_back(value.grad());
  return gradients;
}

}  // namespace

void OptimizerOptions::describe(Schema& schema) {
  schema.choice("name", kind, {"adamw", "sgd"}, "The optimiser");
  schema.field("lr", lr, "The highest learning rate").between(0, 100);
  schema.field("backbone_share", backbone_share, "The backbone's learning rate, as a share of lr")
      .between(0, 100);
  schema.field("weight_decay", weight_decay, "Decay of weights; biases and scales have none")
      .between(0, 10);
  schema.field("momentum", momentum, "SGD's momentum, or AdamW's first beta").between(0.01, 0.999);
  schema.field("clip_norm", clip_norm, "Limit on the norm of all gradients; 0 for none")
      .at_least(0);
}

Optimizer::Optimizer(const Parameters& parameters, const OptimizerOptions& options)
    : options_(options) {
  std::map<std::pair<double, double>, Group> by_rates;
  for (const Parameter& parameter : parameters) {
    if (parameter.role == Role::statistic) continue;
    const double lr =
        options.lr.value_or(0) *
        (parameter.name.starts_with("backbone.") ? options.backbone_share.value_or(0) : 1);
    const double decay = parameter.role == Role::weight ? options.weight_decay.value_or(0) : 0;
    Group& group = by_rates.try_emplace({lr, decay}, Group{lr, decay}).first->second;
    group.values.push_back(parameter.tensor);
    group.momenta.push_back(at::zeros_like(parameter.tensor));
    if (options.kind == OptimizerOptions::Kind::adamw)
      group.squares.push_back(at::zeros_like(parameter.tensor));
  }
  for (auto& [rates, group] : by_rates) groups_.push_back(std::move(group));
}

std::optional<at::Tensor> Optimizer::clipping_divisor() const {
  if (options_.clip_norm == 0) return std::nullopt;
  std::vector<at::Tensor> squared_norms;
  for (const Group& group : groups_) {
    for (const at::Tensor& gradient : gradients_of(group.values)) {
      const at::Tensor flat = gradient.as_strided({gradient.numel()}, {1});
      squared_norms.push_back(flat.dot(flat));
    }
  }
  return (at::stack(squared_norms).sum().sqrt() / options_.clip_norm).clamp_min(1);
}

void Optimizer::step(double rate_share) {
  const c10::NoGradGuard no_gradients;
  const std::optional<at::Tensor> divisor = clipping_divisor();
  steps_taken_ += 1;
  for (const Group& group : groups_) {
    const std::vector<at::Tensor> gradients = gradients_of(group.values);
    const double lr = group.lr * rate_share;
    if (options_.kind == OptimizerOptions::Kind::adamw) {
      at::_fused_adamw_(group.values, gradients, group.momenta, group.squares, {},
                        std::vector(gradients.size(), steps_taken_), lr, options_.momentum,
                        kSquaresDecay, group.weight_decay, kAdamEpsilon, /*amsgrad=*/false,
                        /*maximize=*/false, divisor);
    } else {
      at::_fused_sgd_(group.values, gradients, group.momenta, group.weight_decay, options_.momentum,
                      lr,
                      /*dampening=*/0, /*nesterov=*/false, /*maximize=*/false,
                      /*is_first_step=*/false, divisor);
    }
    for (const at::Tensor& value : group.values) value.mutable_grad().reset();
  }
}

}  // namespace boxwright
