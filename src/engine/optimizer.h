#pragma once

#include "config/schema.h"
#include "models/parameters.h"

namespace boxwright {

struct OptimizerOptions {
  enum class Kind : uint8_t { adamw, adam, sgd, nesterov, rmsprop };
  enum class Convention : uint8_t { pytorch, tensorflow };

  Kind kind = Kind::adamw;
  std::optional<double> lr;
  std::optional<double> backbone_share;
  std::optional<double> weight_decay;
  double momentum = 0.9;
  double clip_norm = 10;
  double squares_decay = 0.99;
  double epsilon = 1e-8;
  int lr_batch = 0;
  std::vector<PatternValue> lr_groups;
  std::vector<PatternValue> decay_groups;
  std::vector<PatternValue> l2_groups;
  Convention convention = Convention::pytorch;

  void describe(Schema& schema);
  bool keeps_squares() const { return kind != Kind::sgd && kind != Kind::nesterov; }
  // The highest learning rate, for steps of so many images.
  double lr_for(int batch) const {
    return lr.value_or(0) * (lr_batch > 0 ? 1.0 * batch / lr_batch : 1);
  }
};

// Each kind does as the one of that name in PyTorch, or in TensorFlow.
class Optimizer {
 public:
  // The options' `auto` values must have been resolved.
  Optimizer(const Parameters& parameters, const OptimizerOptions& options);

  // Adds the gradient of the L2 penalty, times the scale, and returns the penalty if there is one.
  std::optional<double> add_penalty(double loss_scale) const;
  // Applies the gradients, which are `loss_scale` times too large. If one is not finite, it
  // changes nothing and returns false.
  bool step(double lr, double loss_scale = 1);
  void clear_gradients();

  double steps_taken() const { return steps_taken_.item<double>(); }
  const Parameters& state() const { return state_; }

 private:
  struct Group {
    double lr_share = 0;
    double weight_decay = 0;
    std::vector<at::Tensor> values;
    std::vector<at::Tensor> momenta;
    std::vector<at::Tensor> squares;
  };

  double gradient_norm() const;
  void update(const Group& group, double lr, const at::Tensor& divisor) const;
  void update_rmsprop(const Group& group, double lr, const at::Tensor& divisor) const;

  OptimizerOptions options_;
  std::vector<Group> groups_;
  std::vector<std::pair<at::Tensor, double>> penalised_;
  at::Tensor steps_taken_ = at::zeros({});
  Parameters state_{{"steps", steps_taken_}};
};

}  // namespace boxwright
