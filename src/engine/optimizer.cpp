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

at::Tensor squared_norm(const at::Tensor& dense) {
  const at::Tensor flat = dense.as_strided({dense.numel()}, {1});
  return flat.dot(flat);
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
  schema.choice("convention", convention, {"pytorch", "tensorflow"},
                "TensorFlow's momentum keeps past learning rates, and its epsilon lies elsewhere");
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
  schema
      .field("l2_groups", l2_groups,
             "Adds this times half a weight's square to the loss, by name; a bias's only if the "
             "pattern ends in bias")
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
  for (const PatternValue& group : options.l2_groups)
    require_match(parameters, group.pattern, "optimizer.l2_groups");
  std::map<std::pair<double, double>, Group> by_rates;
  for (const Parameter& parameter : learnt) {
    const double share =
        value_for(parameter, options.lr_groups,
                  parameter.name.starts_with("backbone.") ? options.backbone_share.value_or(0) : 1);
    const double decay =
        value_for(parameter, options.decay_groups,
                  parameter.role == Role::weight ? options.weight_decay.value_or(0) : 0);
    const auto penalty = std::ranges::find_if(options.l2_groups, [&](const PatternValue& one) {
      return matches(parameter.name, one.pattern) &&
             (parameter.role == Role::weight || one.pattern.ends_with("bias"));
    });
    if (penalty != options.l2_groups.end() && penalty->value > 0)
      penalised_.emplace_back(parameter.tensor, penalty->value);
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
    std::ranges::transform(gradients_of(group.values), std::back_inserter(squared_norms),
                           squared_norm);
  }
  return at::stack(squared_norms).sum().sqrt().item<double>();
}

std::optional<double> Optimizer::add_penalty(double loss_scale) const {
  if (penalised_.empty()) return std::nullopt;
  const c10::NoGradGuard no_gradients;
  std::vector<at::Tensor> penalties;
  for (const auto& [weight, l2] : penalised_) {
    weight.grad().add_(weight, l2 * loss_scale);
    penalties.push_back(squared_norm(weight) * (l2 / 2));
  }
  return at::stack(penalties).sum().item<double>();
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
  const bool is_tensorflows = options_.convention == OptimizerOptions::Convention::tensorflow;
  const auto adam = [&](const auto& fused) {
    // TensorFlow adds its epsilon before it corrects the mean square's bias.
    const double correction =
        is_tensorflows ? 1 - std::pow(options_.squares_decay, steps_taken_.item<double>()) : 1;
    fused(group.values, gradients, group.momenta, group.squares, {},
          std::vector(gradients.size(), steps_taken_), lr, options_.momentum,
          options_.squares_decay, group.weight_decay, options_.epsilon / std::sqrt(correction),
          /*amsgrad=*/false,
          /*maximize=*/false, divisor, std::nullopt);
  };
  if (options_.kind == Kind::adamw) {
    adam(at::_ops::_fused_adamw_::call);
  } else if (options_.kind == Kind::adam) {
    adam(at::_ops::_fused_adam_::call);
  } else if (options_.kind == Kind::rmsprop) {
    update_rmsprop(group, lr, divisor);
  } else {
    // TensorFlow's rate scales the gradient on its way into the momentum.
    const double before = is_tensorflows ? lr : 1;
    at::_fused_sgd_(group.values, gradients, group.momenta, group.weight_decay * before,
                    options_.momentum, is_tensorflows ? 1 : lr, /*dampening=*/0,
                    options_.kind == Kind::nesterov, /*maximize=*/false, /*is_first_step=*/false,
                    divisor / before);
  }
}

// LibTorch has no fused form of it.
void Optimizer::update_rmsprop(const Group& group, double lr, const at::Tensor& divisor) const {
  const double decay = options_.squares_decay;
  for (size_t i = 0; i < group.values.size(); ++i) {
    const at::Tensor& value = group.values[i];
    const at::Tensor gradient = value.grad().div_(divisor).add_(value, group.weight_decay);
    const at::Tensor& squares =
        group.squares[i].mul_(decay).addcmul_(gradient, gradient, 1 - decay);
    const at::Tensor& momentum = group.momenta[i].mul_(options_.momentum);
    if (options_.convention == OptimizerOptions::Convention::tensorflow) {
      value.sub_(momentum.addcdiv_(gradient, (squares + options_.epsilon).sqrt_(), lr));
    } else {
      value.sub_(momentum.addcdiv_(gradient, squares.sqrt().add_(options_.epsilon)), lr);
    }
  }
}

}  // namespace boxwright
