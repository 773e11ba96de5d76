#include "engine/optimizer.h"

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& values) {
  std::vector<at::Tensor> gradients;
  gradients.reserve(values.size());
  for (const at::Tensor& value : values) gradients.push_back(value.grad());
  return gradients;
}

double value_for(const Parameter& parameter, std::span<const PatternValue> groups,
                 double otherwise) {
  const auto group = std::ranges::find_if(
      groups, [&](const PatternValue& one) { return matches(parameter.name, one.pattern); });
  return group != groups.end() ? group->value : otherwise;
}

}  // namespace

void OptimizerOptions::describe(Schema& schema) {
  const Field& name =
      schema.choice("name", kind, {"adamw", "adam", "sgd", "nesterov", "rmsprop"}, "The optimiser");
  const std::vector<std::string> adaptive{"adamw", "adam", "rmsprop"};
  schema.field("lr", lr, "The highest learning rate").between(0, 100);
  schema
      .field("lr_batch", lr_batch,
             "If not 0, lr is for steps of this many images, and scales in proportion")
      .at_least(0);
  schema.field("backbone_share", backbone_share, "The backbone's learning rate, as a share of lr")
      .between(0, 100);
  schema
      .field("lr_groups", lr_groups,
             "Other shares of lr, by parameter name; the first match counts")
      .between(0, 100);
  schema.field("weight_decay", weight_decay, "Decay of weights; biases and scales have none")
      .between(0, 10);
  schema
      .field("decay_groups", decay_groups,
             "Other decays, by parameter name; the first match counts")
      .between(0, 10);
  schema.field("momentum", momentum, "The momentum, or Adam's first beta").between(0, 0.999);
  schema
      .field("squares_decay", squares_decay,
             "Decay of the mean squared gradient: Adam's second beta")
      .between(0, 0.999999)
      .only_with(name, adaptive);
  schema.field("epsilon", epsilon, "Added to the root of that mean")
      .between(1e-16, 10)
      .only_with(name, adaptive);
  schema.field("clip_norm", clip_norm, "Limit on the norm of all gradients; 0 for none")
      .at_least(0);
}

Optimizer::Optimizer(const Parameters& parameters, const OptimizerOptions& options)
    : options_(options) {
  Parameters learnt = parameters;
  std::erase_if(learnt, [](const Parameter& one) { return !one.tensor.requires_grad(); });
  if (learnt.empty())
    throw InputError("train.freeze leaves nothing to learn. Narrow its patterns.");
  for (const PatternValue& group : options.lr_groups)
    require_match(learnt, group.pattern, "optimizer.lr_groups");
  for (const PatternValue& group : options.decay_groups)
    require_match(learnt, group.pattern, "optimizer.decay_groups");
  std::map<std::pair<double, double>, Group> by_rates;
  for (const Parameter& parameter : learnt) {
    const double share =
        value_for(parameter, options.lr_groups,
                  parameter.name.starts_with("backbone.") ? options.backbone_share.value_or(0) : 1);
    const double decay =
        value_for(parameter, options.decay_groups,
                  parameter.role == Role::weight ? options.weight_decay.value_or(0) : 0);
    const auto new_state = [&](const std::string& kind) {
      return state_.emplace_back(Parameter{kind + parameter.name, at::zeros_like(parameter.tensor)})
          .tensor;
    };
    Group& group = by_rates.try_emplace({share, decay}, Group{share, decay}).first->second;
    group.values.push_back(parameter.tensor);
    if (options.keeps_squares() || options.momentum > 0)
      group.momenta.push_back(new_state("momentum."));
    if (options.keeps_squares()) group.squares.push_back(new_state("squares."));
  }
  for (auto& [rates, group] : by_rates) groups_.push_back(std::move(group));
}

double Optimizer::gradient_norm() const {
  std::vector<at::Tensor> squared_norms;
  for (const Group& group : groups_) {
    for (const at::Tensor& gradient : gradients_of(group.values)) {
      const at::Tensor flat = gradient.as_strided({gradient.numel()}, {1});
      squared_norms.push_back(flat.dot(flat));
    }
  }
  return at::stack(squared_norms).sum().sqrt().item<double>();
}

bool Optimizer::step(double lr, double loss_scale) {
  const c10::NoGradGuard no_gradients;
  const double norm = gradient_norm();
  if (!std::isfinite(norm)) return false;
  const double divisor =
      std::max(options_.clip_norm > 0 ? norm / options_.clip_norm : 0, loss_scale);
  steps_taken_ += 1;
  for (const Group& group : groups_) update(group, lr * group.lr_share, at::scalar_tensor(divisor));
  return true;
}

void Optimizer::clear_gradients() {
  for (const Group& group : groups_) {
    for (const at::Tensor& value : group.values) value.mutable_grad().reset();
  }
}

void Optimizer::update(const Group& group, double lr, const at::Tensor& divisor) const {
  using Kind = OptimizerOptions::Kind;
  const std::vector<at::Tensor> gradients = gradients_of(group.values);
  const auto adam = [&](const auto& fused) {
    fused(group.values, gradients, group.momenta, group.squares, {},
          std::vector(gradients.size(), steps_taken_), lr, options_.momentum,
          options_.squares_decay, group.weight_decay, options_.epsilon, /*amsgrad=*/false,
          /*maximize=*/false, divisor, std::nullopt);
  };
  if (options_.kind == Kind::adamw) {
    adam(at::_ops::_fused_adamw_::call);
  } else if (options_.kind == Kind::adam) {
    adam(at::_ops::_fused_adam_::call);
  } else if (options_.kind == Kind::rmsprop) {
    update_rmsprop(group, lr, divisor);
  } else {
    at::_fused_sgd_(group.values, gradients, group.momenta, group.weight_decay, options_.momentum,
                    lr,
                    /*dampening=*/0, options_.kind == Kind::nesterov, /*maximize=*/false,
                    /*is_first_step=*/false, divisor);
  }
}

// LibTorch has no fused form of it.
void Optimizer::update_rmsprop(const Group& group, double lr, const at::Tensor& divisor) const {
  const double decay = options_.squares_decay;
  for (size_t i = 0; i < group.values.size(); ++i) {
    const at::Tensor& value = group.values[i];
    const at::Tensor gradient = value.grad().div_(divisor).add_(value, group.weight_decay);
    const at::Tensor root =
        group.squares[i].mul_(decay).addcmul_(gradient, gradient, 1 - decay).sqrt();
    value.sub_(
        group.momenta[i].mul_(options_.momentum).addcdiv_(gradient, root.add_(options_.epsilon)),
        lr);
  }
}

}  // namespace boxwright
