#pragma once

#include "config/schema.h"
#include "models/parameters.h"

namespace boxwright {

struct OptimizerOptions {
  enum class Kind : uint8_t { adamw, adam, sgd, nesterov, rmsprop, muon };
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
  bool is_tensorflows() const { return convention == Convention::tensorflow; }
  bool keeps_squares() const { return kind != Kind::sgd && kind != Kind::nesterov; }
  bool decays_apart() const { return kind == Kind::adamw || kind == Kind::muon; }
  // The highest learning rate, for steps of so many images.
  double lr_for(int batch) const {
    return lr.value_or(0) * (lr_batch > 0 ? 1.0 * batch / lr_batch : 1);
  }
};

// Each kind does as the one of that name in PyTorch, or in TensorFlow. Every number that changes
// between steps is a scalar on the parameters' device, and none is read back.
class Optimizer {
 public:
  // The options' `auto` values must have been resolved. The precision is the network's.
  Optimizer(const Parameters& parameters, const OptimizerOptions& options,
            at::ScalarType precision = at::kFloat);

  // Adds the gradient of the L2 penalty, times the scale. Returns the penalty, if there is one.
  std::optional<at::Tensor> add_penalty(const at::Tensor& loss_scale) const;
  // Applies the gradients, which are `loss_scale` times too large, if it is allowed to and they
  // are finite. Returns whether it did.
  at::Tensor step(const at::Tensor& lr, const at::Tensor& loss_scale, const at::Tensor& is_allowed);
  void clear_gradients();

  const std::vector<at::Tensor>& learnt() const { return learnt_; }
  const at::Tensor& steps_taken() const { return steps_taken_; }
  const Parameters& state() const { return state_; }

 private:
  struct Group {
    double lr_share = 0;
    double weight_decay = 0;
    std::vector<int64_t> matrix_shape;  // Of each value, if Muon moves them.
    std::vector<at::Tensor> values;
    std::vector<at::Tensor> momenta;
    std::vector<at::Tensor> squares;
  };

  // All in fp32, as the fused kernels want.
  struct Move {
    at::Tensor lr;
    at::Tensor divisor;  // Of the gradients.
    at::Tensor is_skipped;
  };

  void update_adam(const Group& group, const Move& move) const;
  void update_sgd(const Group& group, const Move& move) const;
  void update_rmsprop(const Group& group, const Move& move) const;
  void update_muon(const Group& group, const Move& move) const;

  OptimizerOptions options_;
  at::ScalarType precision_;
  std::vector<at::Tensor> learnt_;
  std::vector<Group> groups_;
  std::map<double, std::vector<at::Tensor>> penalised_;
  at::Tensor steps_taken_;
  Parameters state_;
};

}  // namespace boxwright
