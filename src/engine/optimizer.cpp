#include "engine/optimizer.h"

#include <c10/core/GradMode.h>

#include "core/error.h"
#include "core/text.h"
#include "engine/muon.h"

namespace boxwright {
namespace {

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& values) {
  std::vector<at::Tensor> gradients;
  gradients.reserve(values.size());
  for (const at::Tensor& value : values) gradients.push_back(value.grad());
  return gradients;
}

// Of all the tensors together.
at::Tensor squared_norm(const std::vector<at::Tensor>& dense) {
  if (!dense[0].is_cpu()) return at::stack(at::_foreach_norm(dense)).square().sum();
  // There, a product is several times quicker than a norm.
  std::vector<at::Tensor> each;
  for (const at::Tensor& tensor : dense) {
    const at::Tensor flat = tensor.as_strided({tensor.numel()}, {1});
    each.push_back(flat.dot(flat));
  }
  return at::stack(each).sum();
}

// Adds the values, times a scalar, to their own gradients.
void add_to_gradients(const std::vector<at::Tensor>& values, const at::Tensor& factor) {
  at::_foreach_add_(gradients_of(values), at::_foreach_mul(values, factor));
}

double value_for(const Parameter& parameter, std::span<const PatternValue> groups,
                 double otherwise) {
  const auto group = std::ranges::find_if(
      groups, [&](const PatternValue& one) { return matches(parameter.name, one.pattern); });
  return group != groups.end() ? group->value : otherwise;
}

}  // namespace

void OptimizerOptions::describe(Schema& schema) {
  const Field& name = schema.choice(
      "name", kind, {"adamw", "adam", "sgd", "nesterov", "rmsprop", "muon"}, "The optimiser");
  const std::vector<std::string> adaptive{"adamw", "adam", "rmsprop", "muon"};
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

Optimizer::Optimizer(const Parameters& parameters, const OptimizerOptions& options,
                     at::ScalarType precision)
    : options_(options),
      precision_(precision == at::kHalf ? at::kFloat : precision),
      steps_taken_(at::zeros({}, parameters.at(0).tensor.device())),
      state_{{"steps", steps_taken_}} {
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
  std::map<std::tuple<double, double, std::vector<int64_t>>, Group> by_rates;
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
      penalised_[penalty->value].push_back(parameter.tensor);
    const auto new_state = [&](const std::string& kind) {
      return state_.emplace_back(Parameter{kind + parameter.name, at::zeros_like(parameter.tensor)})
          .tensor;
    };
    std::vector<int64_t> shape;
    if (options.kind == OptimizerOptions::Kind::muon && is_hidden_matrix(parameter))
      shape = as_matrix(parameter.tensor).sizes().vec();
    Group& group =
        by_rates.try_emplace({share, decay, shape}, Group{share, decay, shape}).first->second;
    learnt_.push_back(parameter.tensor);
    group.values.push_back(parameter.tensor);
    if (options.keeps_squares() || options.momentum > 0)
      group.momenta.push_back(new_state("momentum."));
    if (options.keeps_squares() && shape.empty()) group.squares.push_back(new_state("squares."));
  }
  for (auto& [rates, group] : by_rates) groups_.push_back(std::move(group));
}

std::optional<at::Tensor> Optimizer::add_penalty(const at::Tensor& loss_scale) const {
  if (penalised_.empty()) return std::nullopt;
  const c10::NoGradGuard no_gradients;
  std::vector<at::Tensor> penalties;
  for (const auto& [l2, weights] : penalised_) {
    add_to_gradients(weights, loss_scale * l2);
    penalties.push_back(squared_norm(weights) * (l2 / 2));
  }
  return at::stack(penalties).sum();
}

at::Tensor Optimizer::step(const at::Tensor& lr, const at::Tensor& loss_scale,
                           const at::Tensor& is_allowed) {
  using Kind = OptimizerOptions::Kind;
  const c10::NoGradGuard no_gradients;
  const at::Tensor norm = squared_norm(gradients_of(learnt_)).sqrt().to(at::kFloat);
  at::Tensor steps = is_allowed & norm.isfinite();
  const at::Tensor divisor =
      options_.clip_norm > 0 ? at::maximum(norm / options_.clip_norm, loss_scale) : loss_scale;
  const at::Tensor is_skipped = (~steps).to(at::kFloat);
  steps_taken_ += steps;
  for (const Group& group : groups_) {
    const Move move{lr * group.lr_share, divisor, is_skipped};
    if (!group.matrix_shape.empty()) {
      update_muon(group, move);
    } else if (options_.kind == Kind::rmsprop) {
      update_rmsprop(group, move);
    } else if (options_.keeps_squares()) {
      update_adam(group, move);
    } else {
      update_sgd(group, move);
    }
  }
  return steps;
}

void Optimizer::clear_gradients() {
  for (const at::Tensor& value : learnt_) value.mutable_grad().reset();
}

void Optimizer::update_adam(const Group& group, const Move& move) const {
  const bool is_adamw = options_.decays_apart();
  at::Tensor lr = move.lr;
  at::Tensor steps = steps_taken_;
  double weight_decay = group.weight_decay;
  if (options_.is_tensorflows()) {
    // TensorFlow corrects the means' biases in the rate, and so after it has added its epsilon.
    // The kernel makes no correction of its own after endless steps.
    const auto unbiased = [&](double decay) {
      return 1 - at::pow(decay, steps_taken_.to(at::kDouble));
    };
    lr =
        (lr * unbiased(options_.squares_decay).sqrt() / unbiased(options_.momentum)).to(at::kFloat);
    steps = at::full_like(steps, INFINITY);
    if (is_adamw)
      at::_foreach_mul_(group.values,
                        1 - move.lr * (1 - move.is_skipped) * std::exchange(weight_decay, 0));
  }
  const auto fused =
      is_adamw ? at::_ops::_fused_adamw__tensor_lr::call : at::_ops::_fused_adam__tensor_lr::call;
  fused(group.values, gradients_of(group.values), group.momenta, group.squares, {},
        std::vector(group.values.size(), steps), lr, options_.momentum, options_.squares_decay,
        weight_decay, options_.epsilon, /*amsgrad=*/false, /*maximize=*/false, move.divisor,
        move.is_skipped);
}

void Optimizer::update_sgd(const Group& group, const Move& move) const {
  const auto fused = [&](double weight_decay, const at::Tensor& lr, const at::Tensor& divisor) {
    at::_fused_sgd_(group.values, gradients_of(group.values), group.momenta, weight_decay,
                    options_.momentum, lr, /*dampening=*/0,
                    options_.kind == OptimizerOptions::Kind::nesterov, /*maximize=*/false,
                    /*is_first_step=*/false, divisor, move.is_skipped);
  };
  if (options_.is_tensorflows()) {
    // Its rate scales the gradient on its way into the momentum.
    if (group.weight_decay > 0) add_to_gradients(group.values, move.divisor * group.weight_decay);
    fused(0, at::ones_like(move.lr), move.divisor / move.lr);
  } else {
    fused(group.weight_decay, move.lr, move.divisor);
  }
}

// LibTorch has no fused form of it. A skipped step has no gradient, no decay and no rate.
void Optimizer::update_rmsprop(const Group& group, const Move& move) const {
  const at::Tensor is_skipped = move.is_skipped > 0;
  const at::Tensor goes = 1 - move.is_skipped;
  const at::Tensor squares_share = goes * (1 - options_.squares_decay);
  const at::Tensor momentum_kept = goes * options_.momentum + move.is_skipped;
  const at::Tensor rate = options_.is_tensorflows() ? goes : goes * move.lr;
  for (size_t i = 0; i < group.values.size(); ++i) {
    const at::Tensor& value = group.values[i];
    const at::Tensor gradient =
        value.grad().div_(move.divisor).add_(value, group.weight_decay).masked_fill_(is_skipped, 0);
    const at::Tensor& squares = group.squares[i].lerp_(gradient.square(), squares_share);
    const at::Tensor root = options_.is_tensorflows()
                                ? (squares + options_.epsilon).sqrt_().div_(move.lr)
                                : squares.sqrt().add_(options_.epsilon);
    value.addcmul_(group.momenta[i].mul_(momentum_kept).addcdiv_(gradient, root), rate, -1);
  }
}

void Optimizer::update_muon(const Group& group, const Move& move) const {
  const at::Tensor is_skipped = move.is_skipped > 0;
  const at::Tensor goes = 1 - move.is_skipped;
  const at::Tensor gradients_share = goes * (1 - options_.momentum);
  std::vector<at::Tensor> directions;
  for (size_t i = 0; i < group.values.size(); ++i) {
    const at::Tensor& gradient =
        group.values[i].grad().div_(move.divisor).masked_fill_(is_skipped, 0);
    const at::Tensor& momentum = group.momenta[i].lerp_(gradient, gradients_share);
    directions.push_back(as_matrix(gradient.lerp_(momentum, options_.momentum)));
  }
  const at::Tensor moves = orthogonalised(at::stack(directions), precision_);
  // As large as a usual step of Adam's, so that one rate suits both.
  const double size = 0.2 * std::sqrt(std::ranges::max(group.matrix_shape));
  const at::Tensor rate = move.lr * goes;
  const at::Tensor kept = 1 - rate * group.weight_decay;
  for (int64_t i = 0; const at::Tensor& value : group.values)
    as_matrix(value).mul_(kept).addcmul_(moves[i++].to(value.dtype()), rate, -size);
}

}  // namespace boxwright
